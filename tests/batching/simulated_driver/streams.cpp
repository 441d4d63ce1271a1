// Streams, events, fills and copies.
#include <algorithm>
#include <cstring>

#include "batching/simulated_driver/state.hpp"

namespace sim {
namespace {

constexpr size_t kQueueDepth = 1021;

bool is_done(const Ticket& ticket) { return !ticket || ticket->has_finished; }

void run_queue(CUstream stream) {
  Lock lock(state().mutex);
  while (!stream->is_destroyed || !stream->queue.empty()) {
    const Operation* next = stream->queue.empty() ? nullptr : &stream->queue.front();
    if (!next || !std::ranges::all_of(next->after, is_done) ||
        (next->after_start_of && !next->after_start_of->has_started)) {
      state().changed.wait(lock);
      continue;
    }
    next->ticket->has_started = true;
    if (next->after_start_of) state().changed.notify_all();
    const bool runs = next->work && !stream->context->fault;
    lock.unlock();
    const bool is_good = !runs || next->work();
    lock.lock();
    if (!is_good) stream->context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    next->ticket->has_finished = true;
    stream->queue.pop_front();
    state().changed.notify_all();
  }
  stream->has_thread = false;
}

CUresult capture_or_submit(Lock& lock, CUstream stream, Work work) {
  if (!stream->capture) return submit(lock, stream, std::move(work));
  stream->capture->nodes.push_back({.transfer = std::move(work)});
  return CUDA_SUCCESS;
}

CUresult fill(CUdeviceptr to, unsigned value, unsigned element_bytes, size_t count,
              CUstream handle) {
  SIM_ENTER_STREAM(handle);
  if (to % element_bytes != 0 || !allocation_of(to, count * element_bytes))
    return CUDA_ERROR_INVALID_VALUE;
  return capture_or_submit(lock, stream, fill_work(to, value, element_bytes, count));
}

CUresult check_wait(CUstream stream) {
  if (!stream->capture) return check_captures();
  stream->is_invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

}  // namespace

CUresult check_captures() {
  CUresult result = CUDA_SUCCESS;
  if (capture_mode != CU_STREAM_CAPTURE_MODE_GLOBAL) return result;
  for (CUcontext context : state().contexts)
    for (CUstream stream : context->streams)
      if (stream->capture && stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
        stream->is_invalidated = true;
        result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
      }
  return result;
}

CUstream new_stream(CUcontext context, bool is_blocking) {
  static auto& all = *new std::deque<CUstream_st>;
  const auto is_free = [](CUstream_st& old) { return old.is_destroyed && !old.has_thread; };
  const auto old = std::ranges::find_if(all, is_free);
  CUstream_st& stream = old == all.end() ? all.emplace_back() : *old;
  if (stream.context) std::erase(stream.context->streams, &stream);
  stream = {context, is_blocking};
  context->streams.push_back(&stream);
  return &stream;
}

CUstream resolve(CUstream handle, bool per_thread) {
  if (handle > CU_STREAM_PER_THREAD) {
    if (handle->is_destroyed) misuse("a destroyed stream is used");
    return handle;
  }
  CUcontext context = current();
  if (!context || !context->is_active) return nullptr;
  if (handle == CU_STREAM_LEGACY || (!handle && !per_thread)) return context->null_stream;
  CUstream& own = context->per_thread[std::this_thread::get_id()];
  if (!own) own = new_stream(context, true);
  return own;
}

CUresult submit(Lock& lock, CUstream stream, Work work, std::vector<Ticket> also_after) {
  static const bool has_one_queue = setting("CUDA_DEVICE_MAX_CONNECTIONS", 8) == 1;
  CUctx_st& context = *stream->context;
  const bool takes_room = work != nullptr;
  ++context.submitting;
  state().changed.wait(lock, [&] {
    return context.blocking_calls == 0 && (!takes_room || stream->queue.size() < kQueueDepth);
  });
  --context.submitting;
  Operation operation{std::make_shared<Progress>(), std::move(also_after), nullptr,
                      std::move(work)};
  for (CUstream other : context.streams)
    if (other->is_blocking && stream->is_blocking &&
        (other == context.null_stream || stream == context.null_stream) && !is_done(other->last))
      operation.after.push_back(other->last);
  if (has_one_queue && takes_room)
    operation.after_start_of = std::exchange(context.last, operation.ticket);
  stream->last = operation.ticket;
  stream->queue.push_back(std::move(operation));
  if (!std::exchange(stream->has_thread, true)) std::thread(run_queue, stream).detach();
  state().changed.notify_all();
  return CUDA_SUCCESS;
}

bool has_finished(CUstream stream) {
  if (stream != stream->context->null_stream) return is_done(stream->last);
  return std::ranges::all_of(stream->context->streams, [](CUstream other) {
    return !other->is_blocking || is_done(other->last);
  });
}

namespace {

template <class Covered>
void wait_for(Lock& lock, CUcontext context, Covered covered) {
  std::vector<Ticket> tickets;
  for (CUstream stream : context->streams)
    if (covered(stream)) tickets.push_back(stream->last);
  state().changed.wait(lock, [&] { return std::ranges::all_of(tickets, is_done); });
}

}  // namespace

void synchronize(Lock& lock, CUcontext context) {
  wait_for(lock, context, [](CUstream) { return true; });
}

void synchronize_alone(Lock& lock, CUcontext context) {
  ++context->blocking_calls;
  synchronize(lock, context);
  --context->blocking_calls;
  state().changed.notify_all();
}

Work fill_work(CUdeviceptr to, unsigned value, unsigned element_bytes, size_t count) {
  return [=] {
    for (size_t i = 0; i < count; ++i)
      std::memcpy(reinterpret_cast<char*>(to) + i * element_bytes, &value, element_bytes);
    return true;
  };
}

Work copy_work(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return [=] {
    std::memmove(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
    return true;
  };
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  SIM_ENTER();
  *stream = new_stream(current(), flags != CU_STREAM_NON_BLOCKING);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
  SIM_ENTER_STREAM(handle);
  stream->is_destroyed = true;
  state().changed.notify_all();
  return CUDA_SUCCESS;
}

CUresult cuStreamSetAttribute(CUstream handle, CUstreamAttrID, const CUstreamAttrValue*) {
  SIM_ENTER_STREAM(handle);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  SIM_ENTER_STREAM(handle);
  *context = stream->context;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
  SIM_ENTER_STREAM(handle);
  SIM_MAY_FAIL();
  if (const CUresult error = check_wait(stream)) return error;
  return has_finished(stream) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream handle) {
  SIM_ENTER_STREAM(handle);
  if (const CUresult error = check_wait(stream)) return error;
  const bool is_null = stream == stream->context->null_stream;
  wait_for(lock, stream->context,
           [&](CUstream other) { return other == stream || (is_null && other->is_blocking); });
  return stream->context->fault;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
  SIM_ENTER_STREAM(handle);
  return submit(lock, stream, nullptr, event->tickets);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
  SIM_ENTER_STREAM(handle);
  return capture_or_submit(lock, stream, [=] {
    is_in_host_function = true;
    function(data);
    return std::exchange(is_in_host_function, false);
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  SIM_ENTER();
  state().events.insert(*event = new CUevent_st{current()});
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  const Lock lock(state().mutex);
  if (is_in_host_function) return CUDA_ERROR_NOT_PERMITTED;
  state().events.erase(event);
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  SIM_ENTER_STREAM(handle);
  if (!state().events.contains(event)) misuse("a destroyed event is recorded");
  if (event->context != stream->context) return CUDA_ERROR_INVALID_HANDLE;
  submit(lock, stream, nullptr);
  event->tickets = {stream->last};
  return CUDA_SUCCESS;
}

// Unlike the calls of `check_captures`, this invalidates a capture in any mode.
CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  std::this_thread::yield();  // which gives a begin that nothing keeps out its chance
  Lock lock(state().mutex);
  if (const CUresult error = check(context)) return error;
  CUresult result = CUDA_SUCCESS;
  std::vector<Ticket> all;
  for (CUstream stream : context->streams) {
    all.push_back(stream->last);
    if (!stream->capture) continue;
    stream->is_invalidated = true;
    result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  event->tickets = all;
  return result;
}

CUresult cuEventQuery(CUevent event) {
  const Lock lock(state().mutex);
  if (const CUresult error = check(event->context)) return error;
  if (const CUresult error = check_captures()) return error;
  return std::ranges::all_of(event->tickets, is_done) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  Lock lock(state().mutex);
  state().changed.wait(lock, [all = event->tickets] { return std::ranges::all_of(all, is_done); });
  return check(event->context);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(to, value, 1, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(to, value, 2, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(to, value, 4, count, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  SIM_ENTER_STREAM(handle);
  return capture_or_submit(lock, stream, copy_work(to, from, bytes));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  SIM_ENTER_STREAM(handle);
  if (!allocation_of(to, bytes) || !allocation_of(from, bytes)) return CUDA_ERROR_INVALID_VALUE;
  return capture_or_submit(lock, stream, copy_work(to, from, bytes));
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  const CUresult error = cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to), from, bytes, nullptr);
  return error ? error : cuStreamSynchronize(nullptr);
}

}  // extern "C"
