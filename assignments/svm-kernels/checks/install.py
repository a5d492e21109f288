"""Install requirements.txt on a machine that only grades. Further arguments go to pip.

Grading uses no graphics card, and PyTorch's usual build for Linux brings gigabytes for one.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

# -I keeps a student's own modules from standing in for pip.
PIP = [sys.executable, "-I", "-m", "pip", "install", "--quiet"]

pins = re.findall(r"(?m)^torch(?:vision|audio)?==\S+", Path("requirements.txt").read_text())
limits = Path(__file__).with_name("constraints.txt").read_text()
pins += re.findall(r"(?m)^torch(?:vision|audio)?<=\S+", limits)
if pins and sys.platform == "linux":
    with tempfile.TemporaryDirectory() as folder:
        # uv knows where PyTorch keeps its CPU builds. pip then finds them installed.
        uv = [Path(folder, "bin", "uv"), "pip", "install", "--quiet", "--no-cache", "--no-deps"]
        uv += ["--python", sys.executable, "--torch-backend", "cpu", *pins]
        if subprocess.call([*PIP, "--target", folder, "uv"]) or subprocess.call(uv):
            print("PyTorch's CPU build could not be fetched, so its usual build is installed.")
sys.exit(subprocess.call([*PIP, "-r", "requirements.txt", *sys.argv[1:]]))
