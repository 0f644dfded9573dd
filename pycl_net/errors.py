"""The errors that a user can mend. Anything else that is raised is a bug."""


class Error(Exception):
    """Wrong input or options. The message names the cause and the remedy."""

    exit_status = 2


class DataError(Error):
    """A file or array cannot be used as it is."""


class UnlabelledError(DataError):
    """Labels are wanted, and there are none."""


class NetError(Error):
    """A netdef, layer or set of weights is wrong, or does not fit the data."""


class DeviceError(Error):
    """The OpenCL device that was asked for is missing or does not work."""


class TooLargeError(DeviceError):
    """The device has too little memory, or a tensor is too large for the kernels' indices."""


class DriverError(DeviceError):
    """A device that had been working has failed."""

    exit_status = 1


class SettingError(Error):
    """A setting is out of range, or does not go with the others."""


class DivergedError(Error):
    """Training has reached a loss that is not a finite number."""

    exit_status = 1


class SaveError(Error):
    """A file cannot be written."""

    exit_status = 1
