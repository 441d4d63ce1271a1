#include "calls.hpp"

#include <unistd.h>

#include <atomic>
#include <cmath>
#include <map>
#include <thread>

namespace rill::python {
namespace {

// A wait offers to look once a millisecond. Each look takes the GIL from another thread.
constexpr unsigned kOffersPerLook = 10;

unsigned long main_thread = 0;
std::atomic<bool> is_exiting{false};
std::atomic<unsigned> entering{0};  // callbacks that are waiting for the GIL
std::atomic<bool> has_exited{false};
std::atomic<unsigned> without_gil{0};  // threads that are in rill

/// Never freed. RILL_OK has the base class.
std::map<int, nb::handle>& exception_classes() {
  static auto* classes = new std::map<int, nb::handle>;
  return *classes;
}

/// An exiting interpreter ends a thread that asks for the GIL by unwinding it, which C++ frames
/// that hold Python's objects would not survive.
template <class Function>
auto or_sleep_for_good(Function function) {
  try {
    return function();
  } catch (...) {
    for (;;) pause();
  }
}

void before_exit() {
  is_exiting = true;
  const WithoutGil released;
  while (entering > 0) std::this_thread::yield();
}

// The driver's own destructors come next, and a daemon thread must not be calling it by then.
void after_exit() {
  has_exited = true;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (without_gil > 0 && std::chrono::steady_clock::now() < deadline) usleep(100);
}

void add_exception(nb::module_& module, int status, const char* name, const char* meaning,
                   nb::handle builtin = {}) {
  const nb::handle base = status == RILL_OK ? PyExc_RuntimeError : exception_classes()[RILL_OK];
  const nb::object bases = builtin ? nb::make_tuple(base, builtin) : nb::make_tuple(base);
  const std::string full = std::string(nb::str(module.attr("__name__")).c_str()) + "." + name;
  const nb::handle made = PyErr_NewExceptionWithDoc(full.c_str(), meaning, bases.ptr(), nullptr);
  if (!made) throw nb::python_error();
  module.attr(name) = exception_classes()[status] = made;
}

}  // namespace

WithoutGil::WithoutGil() {
  ++without_gil;
  thread_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  --without_gil;
  or_sleep_for_good([this] { PyEval_RestoreThread(thread_); });
}

WithGil::WithGil() {
  ++entering;
  if (!is_exiting || (PyThread_get_thread_ident() == main_thread && Py_IsInitialized()))
    state_ = PyGILState_Ensure();
  --entering;
}

WithGil::~WithGil() {
  if (state_) or_sleep_for_good([this] { PyGILState_Release(*state_); });
}

Signals::Signals() : outer_{look, this}, is_main_(PyThread_get_thread_ident() == main_thread) {
  rill_exchange_interrupt(&outer_);
}

Signals::~Signals() { rill_exchange_interrupt(&outer_); }

int Signals::look(void* self) {
  Signals& signals = *static_cast<Signals*>(self);
  if (!signals.is_main_) return has_exited;
  if (signals.raised_ || ++signals.looks_ % kOffersPerLook != 0) return signals.raised_ != nullptr;
  if (const WithGil gil; gil && PyErr_CheckSignals() != 0)
    signals.raised_ = std::make_exception_ptr(nb::python_error());
  return signals.raised_ != nullptr;
}

void Signals::rethrow() const {
  if (raised_) std::rethrow_exception(raised_);
}

nb::object call_back(nb::handle function, const nb::tuple& arguments) {
  PyObject* result =
      or_sleep_for_good([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

void release_reference(void* object) {
  if (const WithGil gil; gil)
    or_sleep_for_good([object] { Py_DecRef(static_cast<PyObject*>(object)); });
}

Wait wait_for(Timeout timeout) {
  if (timeout && std::isnan(*timeout)) throw nb::value_error("the timeout is not a number");
  return timeout ? Wait(std::chrono::duration<double>(*timeout)) : Wait();
}

nb::object helper(const char* module, const char* name) {
  return nb::module_::import_(module).attr(name);
}

nb::object exception_for(const Error& error) {
  const auto& classes = exception_classes();
  const auto own = classes.find(error.status());
  const std::string_view text = error.what();
  nb::object made = (own != classes.end() ? own->second : classes.at(RILL_OK))(
      nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace")));
  made.attr("vendor_code") = error.vendor_code();
  made.attr("operation") = error.operation();
  made.attr("device") = error.device();
  return made;
}

void bind_calls(nb::module_& module) {
  main_thread = nb::cast<unsigned long>(helper("threading", "main_thread")().attr("ident"));
  helper("atexit", "register")(nb::cpp_function(before_exit));
  Py_AtExit(after_exit);

  const auto add = [&](auto... arguments) { add_exception(module, arguments...); };
  add(RILL_OK, "Error",
      "A failure of rill's. It has the `operation`, the `device` and the `vendor_code`.");
  const nb::handle base = exception_classes()[RILL_OK];
  base.attr("vendor_code") = 0;
  base.attr("operation") = base.attr("device") = "";
  add(RILL_ERROR_INVALID_ARGUMENT, "InvalidArgumentError", "An argument is wrong.",
      PyExc_ValueError);
  add(RILL_ERROR_INVALID_HANDLE, "InvalidHandleError", "An object is empty, released or stale.",
      PyExc_ValueError);
  add(RILL_ERROR_INVALID_STATE, "InvalidStateError",
      "The arguments are right and the moment is wrong.");
  add(RILL_ERROR_WRONG_DEVICE, "WrongDeviceError", "Two objects belong to different devices.",
      PyExc_ValueError);
  add(RILL_ERROR_OUT_OF_RANGE, "OutOfRangeError", "A size or an index is too large.",
      PyExc_ValueError);
  add(RILL_ERROR_OUT_OF_MEMORY, "OutOfMemoryError", "There is no memory, even after a trim.",
      PyExc_MemoryError);
  add(RILL_ERROR_NO_DEVICE, "NoDeviceError", "There is no such device.");
  add(RILL_ERROR_DRIVER, "DriverError",
      "The driver is broken, or gave an error that has no class here.");
  add(RILL_ERROR_UNSUPPORTED, "UnsupportedError", "The backend or the device cannot do that.");
  add(RILL_ERROR_INVALID_MODULE, "InvalidModuleError", "The image is not code for this device.");
  add(RILL_ERROR_NOT_FOUND, "NotFoundError", "There is no such file, kernel or variable.",
      PyExc_LookupError);
  add(RILL_ERROR_CAPTURE, "CaptureError",
      "The call cannot be captured, or the capture has failed.");
  add(RILL_ERROR_TIMEOUT, "WaitTimeoutError", "The work is still pending, and goes on.",
      PyExc_TimeoutError);
  add(RILL_ERROR_DEVICE_FAULT, "DeviceFaultError",
      "The device has faulted, and does no more work.");
  add(RILL_ERROR_CONTEXT_LOST, "ContextLostError", "Other code has reset the device's context.");
  add(RILL_ERROR_FORKED, "ForkedError", "The process was forked after it had used rill.");
  add(RILL_ERROR_IN_HOST_FUNCTION, "InHostFunctionError", "A host function cannot call rill.");
  add(RILL_ERROR_CALLBACK, "CallbackError", "A progress hook has raised an exception.");
  add(RILL_ERROR_COMPILATION, "CompilationError", "The compiler has refused the source.");
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object raised = exception_for(error);
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
  });
}

}  // namespace rill::python
