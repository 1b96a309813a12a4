"""One handler for each kind of step. Importing the modules registers them."""

from sg_unblocker.engine.handlers import endpoints as endpoints
from sg_unblocker.engine.handlers import groups as groups
from sg_unblocker.engine.handlers import holders as holders
from sg_unblocker.engine.handlers import rules as rules
from sg_unblocker.engine.handlers import templates as templates
from sg_unblocker.engine.handlers.registry import COMMAND_ACTIONS, WRITE_ACTIONS, OneByOne, apply

__all__ = ["COMMAND_ACTIONS", "WRITE_ACTIONS", "OneByOne", "apply"]
