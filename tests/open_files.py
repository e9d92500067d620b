"""Windows' rule on Linux: a file that is open cannot be deleted, renamed or replaced.

An audit hook looks at this process's open files whenever Python is about to do one of these.
"""

import errno
import os
import sys
from contextlib import contextmanager, suppress

_DESCRIPTORS = "/proc/self/fd"
# These are removed while open on POSIX only, by a branch that Windows does not take.
_LOCKS = ".in-use", ".landclass-lock"

#: While the rule is enforced: the folders that it covers, and the breaches so far.
_folders, _breaches = [], []
#: Files that a test has open in place of another program. A refusal for one is no breach.
_held_elsewhere = set()


def open_files(process="self"):
    """List the paths that a process has open."""
    paths = []
    for descriptor in os.listdir(f"/proc/{process}/fd"):
        with suppress(OSError):  # closed meanwhile
            paths.append(os.readlink(f"/proc/{process}/fd/{descriptor}"))
    return paths


def _place(path, folder_descriptor):
    path = os.fsdecode(path)
    if folder_descriptor not in (None, -1):
        path = os.path.join(_DESCRIPTORS, str(folder_descriptor), path)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)  # a link goes without its target


def _audit(event, arguments):
    if event == "os.remove" and _folders:
        places = [_place(*arguments)]
    elif event == "os.rename" and _folders:
        source, target, source_folder, target_folder = arguments
        places = [_place(source, source_folder), _place(target, target_folder)]
    else:
        return
    places = [place for place in places if _is_covered(place)]
    if not places:
        return
    for file in open_files():
        if any(file == place or file.startswith(place + os.sep) for place in places):
            if file not in _held_elsewhere:
                _breaches.append(f"{event} while {file} is open")
            raise PermissionError(errno.EACCES, "The file is being used by another process", file)


def _is_covered(place):
    if place.endswith(_LOCKS):
        return False
    return ".landclass-tmp-" in place or place.startswith(tuple(_folders))


if sys.platform == "linux":  # Wine shows /proc too, but not that of this process
    sys.addaudithook(_audit)


@contextmanager
def windows_rule(folder):
    """Enforce the rule in `folder` and in our temporary folders. Yield the list of breaches."""
    _folders.append(os.path.realpath(folder))
    _breaches.clear()
    try:
        yield _breaches
    finally:
        _folders.pop()


@contextmanager
def held_open(path):
    """Hold a file as QGIS or Excel would."""
    _held_elsewhere.add(os.path.realpath(path))
    try:
        with open(path, "rb"):
            yield
    finally:
        _held_elsewhere.remove(os.path.realpath(path))
