"""Forward and backward passes: repeating one without a trace, and what DDP and FSDP do to them."""

from seawall.optim.passes._copy import copy_of_model
from seawall.optim.passes._parallel import in_bucket, is_sharded, local, refuse_unequal_ranks
from seawall.optim.passes._replay import SavedBuffers, rehearsal, watch
