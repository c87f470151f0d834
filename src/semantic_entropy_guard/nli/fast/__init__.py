"""The CPU's fast path: a model is exported once, and then runs in ONNX Runtime."""

import os

# Unless told so before it is imported, ONNX Runtime stores a device id and sends usage events to
# its maker, from threads that also hang a forked process.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
