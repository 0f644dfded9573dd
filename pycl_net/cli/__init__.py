"""The commands: options in, text out."""

import atexit
import gc

# Python's last search for garbage would take a tenth of a short command.
atexit.register(gc.freeze)
