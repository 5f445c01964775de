"""From LLVM's assembly text to a function in memory, with a cache on disk."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
import threading
from pathlib import Path

import llvmlite.binding as llvm

# What the one function of a text is called. It is renamed after the text's digest.
ENTRY = "@entry"
_DIGEST_BYTES = hashlib.sha256().digest_size
_lock = threading.Lock()

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_PROCESSOR = llvm.get_host_cpu_name()
FEATURES = llvm.get_host_cpu_features()


def _new_target() -> llvm.TargetMachine:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(_PROCESSOR, FEATURES.flatten(), opt=2, codemodel="jitdefault", jit=True)


_target = _new_target()
_engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_target())


@functools.cache
def address_of(text: str) -> int:
    """Where the code for `text` is. It stays there for the life of the process."""
    made_for = f"{llvm.llvm_version_info} {_target.triple} {_PROCESSOR} {FEATURES.flatten()}"
    name = "loop_" + hashlib.sha256(f"{made_for}\n{text}".encode()).hexdigest()[:40]
    with _lock:
        if not _engine.get_function_address(name):
            code = _read_cached(name)
            if code is None:
                code = _compile(text.replace(ENTRY, f"@{name}"))
                _write_cached(name, code)
            _engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine.finalize_object()
        return _engine.get_function_address(name)


def _compile(text: str) -> bytes:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = _target.triple, str(_target.target_data)
    module.verify()
    # The text is already in vectors. All that it leaves to the optimizer is to keep its variables in registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(_target, llvm.create_pipeline_tuning_options()))
    return _target.emit_object(module)


def _cache_folder() -> Path:
    """Raises OSError unless it is this user's alone, since what it holds will be run."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "rayflow", "loops")
    if not folder.is_absolute():
        raise FileNotFoundError(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        raise PermissionError(folder)
    return folder


def _read_cached(name: str) -> bytes | None:
    try:
        content = (_cache_folder() / name).read_bytes()
    except OSError:
        return None
    digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def _write_cached(name: str, code: bytes) -> None:
    # A full or read-only disk costs only the time to compile again.
    with contextlib.suppress(OSError):
        folder = _cache_folder()
        handle, partial = tempfile.mkstemp(dir=folder)
        with open(handle, "wb") as file:
            file.write(hashlib.sha256(code).digest() + code)
        os.replace(partial, folder / name)
