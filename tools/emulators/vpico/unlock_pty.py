"""Readies the pseudo-terminal whose master is descriptor 3, and prints its name.

Node.js has no call for this.
"""

import ctypes
import os
import tty

MASTER = 3

libc = ctypes.CDLL(None, use_errno=True)
libc.ptsname.restype = ctypes.c_char_p
if libc.grantpt(MASTER) or libc.unlockpt(MASTER):
    raise OSError(ctypes.get_errno(), "cannot unlock the pseudo-terminal")
name = libc.ptsname(MASTER).decode()
# Once this end has been opened and closed, the master can tell whether a program has it open.
terminal = os.open(name, os.O_RDWR | os.O_NOCTTY)
tty.setraw(terminal)
os.close(terminal)
print(name)
