"""Running steps on fake CUDA tensors, which have shapes, dtypes and a device but no values. It needs no GPU.

A tensor on the wrong device raises, and each value read back is counted. What cannot be seen here is whether a real
kernel accepts its arguments, and how fast it is. Loading the shim changes the process for good, so use a new one.
"""

import ctypes
import hashlib
import subprocess
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

_SOURCE = Path(__file__).with_name("shim.cpp")
_BUILD = Path(__file__).resolve().parents[2] / "build/fake_cuda"


def load_shim() -> None:
    """Compile the shim with g++ if need be, and load it. Call this before torch is imported."""
    home = Path(find_spec("torch").origin).parent
    key = hashlib.sha256(_SOURCE.read_bytes() + repr((home, version("torch"))).encode()).hexdigest()[:8]
    library = _BUILD / f"{key}.so"
    if not library.exists():
        _BUILD.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=_BUILD) as folder:
            linking = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lc10", "-ltorch_cpu", "-o", f"{folder}/shim.so"]
            subprocess.run(
                ["g++", "-std=c++20", "-shared", "-fPIC", f"-I{home}/include", _SOURCE, *linking], check=True
            )
            Path(folder, "shim.so").replace(library)
    ctypes.CDLL(str(library), mode=ctypes.RTLD_GLOBAL)
