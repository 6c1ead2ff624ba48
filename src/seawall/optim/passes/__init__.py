"""Forward and backward passes: repeating one without a trace, a wild one, and what DDP and FSDP do to them."""

from seawall.optim.passes._parallel import in_bucket, is_sharded, local, refuse_unequal_ranks
from seawall.optim.passes._peak import Peak
from seawall.optim.passes._replay import Replay, SavedBuffers, rehearsal, watch
