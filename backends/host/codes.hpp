// The host backend's error codes.
#pragma once

namespace rill::backends::cpu {

enum Code {
  kOk = 0,
  kOutOfMemory,
  kKernelFault,
  kNotFinished,
  kBadShape,
  kBadPointer,
  kNoThread,
  kCaptureUnsupported,
  kCaptureInvalidated,
  kCaptureUnjoined,
  kCaptureIsolation,
  kCaptureImplicit,
  kCaptureUnmatched,
  kCapturedEvent,
};

}  // namespace rill::backends::cpu
