"""Files of nets: bytes to and from plain layers and arrays. Knows nothing of devices."""
