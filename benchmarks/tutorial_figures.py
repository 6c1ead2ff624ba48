"""Run the tutorials, and keep the pictures that they draw: python -m benchmarks.tutorial_figures"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page in sorted((DOCS / "tutorials").glob("*.md")):
            exec("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)), {})
        for picture in Path().glob("*.png"):
            shutil.copy(picture, DOCS / "figures")
