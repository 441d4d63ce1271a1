// What records, launches and queries cost, against the number of streams and threads.
#include <barrier>
#include <thread>

#include "bench/target.hpp"

namespace bench {
namespace {

// Few enough that no runtime's queue fills, so the time is the call's own.
constexpr int kBatches = 32, kBurst = 16;

/// HIP's calls are long enough to time one by one, and a few in each burst wake the device's
/// threads, which would hide the difference between the sides. CUDA's are timed by the burst.
template <class Call, class Between>
double time_bursts(const Target& target, int bursts, int calls, Call call, Between between) {
  if (!target.is("hip")) return time_batches(bursts, calls, call, between);
  int made = 0;
  return time_batches(bursts * calls, 1, call, [&] {
    if (++made % calls == 0) between();
  });
}

std::string streams_parameter(size_t count) { return "streams:" + std::to_string(count); }

Sampler raw_record(const Target& target, size_t streams, bool blocking) {
  const auto raw = std::make_shared<RawObjects>(*target.vendor, streams, 1, blocking);
  return [&target, raw, batches = streams > 256 ? 2 : kBatches] {
    Handle event = raw->events[0], stream = raw->streams.back();
    return time_bursts(
        target, batches, kBurst, [&] { check(raw->vendor.record(event, stream)); },
        [&] { check(raw->vendor.event_synchronize(event)); });
  };
}

/// The wait between bursts is the vendor's on both sides, so that it disturbs both alike.
template <class Record>
Sampler rill_record(const Target& target, rill::Ordering ordering, Record record) {
  const auto streams = std::make_shared<Streams>(target.context, 1, ordering);
  const auto event = std::make_shared<rill::Event>(target.context);
  const auto raw = target.vendor ? std::make_shared<RawObjects>(*target.vendor, 0, 1) : nullptr;
  return [&target, streams, event, raw, record] {
    const rill::StreamRef stream = streams->front();
    return time_bursts(
        target, kBatches, kBurst, [&] { record(*event, stream); },
        [&] {
          if (!raw) return;
          const rill::Loan loan = stream.lend();
          check(raw->vendor.record(raw->events[0], loan.native()));
          check(raw->vendor.event_synchronize(raw->events[0]));
        });
  };
}

void add_record(const Target& target, size_t count) {
  Group group{"record", streams_parameter(count), "raw", 41};
  // Legacy streams are the ones that rill keeps most track of. To the driver they are non-blocking.
  group.surroundings = [&target, count] {
    return std::make_shared<Streams>(target.context, count - 1,
                                     rill::Ordering::legacy_except_raw_calls);
  };
  if (target.vendor) {
    group.add("raw", [&] { return raw_record(target, 1, false); });
    group.add_alone("raw_blocking", [&target, count] { return raw_record(target, count, true); });
  }
  const auto ready_made = [](rill::Event& event, rill::StreamRef stream) { event.record(stream); };
  const auto fresh = [](rill::Event&, rill::StreamRef stream) {
    static_cast<void>(stream.record());
  };
  group.add("rill", [&target, ready_made] {
    return rill_record(target, rill::Ordering::none, ready_made);
  });
  group.add("rill_fresh",
            [&target, fresh] { return rill_record(target, rill::Ordering::none, fresh); });
  group.add("rill_legacy", [&target, ready_made] {
    return rill_record(target, rill::Ordering::legacy_except_raw_calls, ready_made);
  });
  register_group(std::move(group));
}

void add_launch_record(const Target& target, size_t count) {
  // Which hardware queue a stream has changes its launches by more than rill does. So both sides
  // use the same native streams, in turn.
  struct Shared {
    Streams streams;
    std::vector<Handle> natives = {};
    size_t next = 0;
  };
  const auto shared = std::make_shared<Shared*>();
  Group group{"launch_record", streams_parameter(count), "raw", target.is("cuda") ? 301 : 61};
  group.surroundings = [&target, count, shared] {
    std::shared_ptr<Shared> made(new Shared{{target.context, count}});
    for (const rill::Stream& stream : made->streams)
      made->natives.push_back(stream.lend().native());
    *shared = made.get();
    return made;
  };
  const auto sample = [&target, shared, count](auto launch, auto is_ready) {
    size_t& next = (*shared)->next;
    return time_bursts(
        target, target.is("hip") ? 4 : kBatches, kBurst / 2,
        [&] { launch(next = (next + 1) % count); },
        [&] {
          while (!is_ready(next)) std::this_thread::yield();
        });
  };
  if (target.vendor)
    group.add("raw", [=, &target]() -> Sampler {
      const auto raw = std::make_shared<RawObjects>(*target.vendor, 0, count);
      for (size_t i = 0; i < count; ++i)
        check(raw->vendor.record(raw->events[i], (*shared)->natives[i]));
      return [=, &target] {
        const auto launch = [&, natives = (*shared)->natives.data()](size_t i) {
          target.task(natives[i]);
          check(raw->vendor.record(raw->events[i], natives[i]));
        };
        return sample(launch,
                      [&](size_t i) { return raw->vendor.event_query(raw->events[i]) == 0; });
      };
    });
  group.add("rill", [=, &target]() -> Sampler {
    const auto events = std::make_shared<std::vector<rill::Event>>();
    for (const rill::Stream& stream : (*shared)->streams) events->push_back(stream.record());
    return [=, &target] {
      const auto launch = [&, streams = (*shared)->streams.data()](size_t i) {
        target.task(streams[i]);
        (*events)[i].record(streams[i]);
      };
      return sample(launch, [&](size_t i) { return (*events)[i].ready(); });
    };
  });
  register_group(std::move(group));
}

/// The time of one call as each of `threads` sees it, while all make it.
template <class Call>
double time_in_threads(const Target& target, int threads, int calls, Call call) {
  std::vector<double> times(threads);
  std::barrier start(threads);
  {
    std::vector<std::jthread> pool;
    pool.reserve(threads);
    for (double& time : times)
      pool.emplace_back([&] {
        const rill::ContextScope current = target.context.enter();
        call();
        start.arrive_and_wait();
        time = time_batches(1, calls, call, [] {});
      });
  }
  return quantile(times, 0.5);
}

// `threads` is 0 for the first query, which rill has to pass to the driver.
void add_ready(const Target& target, int threads) {
  Group group{threads ? "ready_done" : "ready_first",
              threads ? "threads:" + std::to_string(threads) : "", "raw", 9};
  const auto sample = [&target, threads](int calls, auto finish_task, auto query) {
    finish_task();
    return threads ? time_in_threads(target, threads, calls, query)
                   : time_batches(50, 1, query, finish_task);
  };
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::microseconds(300)); };
  if (target.vendor)
    group.add("raw", [&target, sample, pause]() -> Sampler {
      return [&target, sample, pause, raw = std::make_shared<RawObjects>(*target.vendor, 1, 1)] {
        const auto finish_task = [&] {
          target.task(raw->streams[0]);
          check(raw->vendor.record(raw->events[0], raw->streams[0]));
          pause();
        };
        return sample(1000, finish_task, [&] {
          while (raw->vendor.event_query(raw->events[0]) != 0) {
          }
        });
      };
    });
  group.add("rill", [&target, sample, pause]() -> Sampler {
    return [&target, sample, pause, streams = std::make_shared<Streams>(target.context, 1)] {
      rill::Event event;
      const auto finish_task = [&] {
        target.task(streams->front());
        event = streams->front().record();
        pause();
      };
      return sample(100'000, finish_task, [&] {
        while (!event.ready()) {
        }
      });
    };
  });
  register_group(std::move(group));
}

// The wall time for a task and its record, and the longest that one took, while all threads give
// them to one stream.
void add_shared_stream(const Target& target) {
  constexpr size_t kThreads = 16;
  const int tasks = target.is("cuda") ? 500 : 20;
  Group group{"shared_stream", "threads:" + std::to_string(kThreads), "raw", 5};
  const auto sample = [&target, tasks](auto submit) {
    std::vector<double> worst(kThreads);
    const double time = time_threads(target, kThreads, [&](size_t thread) {
      for (int task = 0; task < tasks; ++task) {
        const double start = now_ns();
        submit(thread);
        worst[thread] = std::max(worst[thread], now_ns() - start);
      }
    });
    return Sample(time / kThreads / tasks, {{"worst_us", quantile(worst, 1) / 1e3}});
  };
  if (target.vendor)
    group.add("raw", [&target, sample]() -> Sampler {
      return [&target, sample,
              raw = std::make_shared<RawObjects>(*target.vendor, 1, size_t{kThreads})] {
        raw->synchronize();
        return sample([&](size_t thread) {
          target.task(raw->streams[0]);
          check(raw->vendor.record(raw->events[thread], raw->streams[0]));
        });
      };
    });
  group.add("rill", [&target, sample]() -> Sampler {
    return [&target, sample, streams = std::make_shared<Streams>(target.context, 1)] {
      streams->synchronize();
      return sample([&](size_t) {
        target.task(streams->front());
        static_cast<void>(streams->front().record());
      });
    };
  });
  register_group(std::move(group));
}

// The worst case for null-stream order: a null operation and a stream's, in turn.
void add_alternate(const Target& target, size_t count, bool work, rill::Ordering ordering) {
  const bool is_blocking = ordering == rill::Ordering::legacy;
  const std::string name = is_blocking ? "alternate_blocking" : "alternate";
  Group group{work ? name + "_work" : name, streams_parameter(count), "raw_blocking", 5};
  const int turns = count > 256 ? 20 : 100;
  const auto word = std::make_shared<rill::Buffer<int>>(target.context, 1);
  const auto raw_side = [=](const Vendor& vendor) -> Sampler {
    return [=, raw = std::make_shared<RawObjects>(vendor, count, 2, true),
            next = size_t{0}]() mutable {
      const auto operate = [&](Handle event, Handle stream) {
        check(work ? raw->vendor.fill(word->data(), 1, 1, stream)
                   : raw->vendor.record(event, stream));
      };
      const auto turn = [&] {
        operate(raw->events[0], nullptr);
        operate(raw->events[1], raw->streams[++next % count]);
      };
      return time_batches(turns, 1, turn, [&] {
        check(raw->vendor.stream_synchronize(raw->streams[next % count]));
      });
    };
  };
  if (target.vendor)
    group.add_alone("raw_blocking", [&target, raw_side] { return raw_side(*target.vendor); });
  group.add_alone(is_blocking ? "rill" : "rill_legacy", [=, &target]() -> Sampler {
    return [=, null = target.context.null_stream(),
            streams = std::make_shared<Streams>(target.context, count, ordering),
            next = size_t{0}]() mutable {
      const auto operate = [&](rill::StreamRef stream) {
        work ? stream.fill(*word, 1) : static_cast<void>(stream.record());
      };
      const auto turn = [&] {
        operate(null);
        operate((*streams)[++next % count]);
      };
      return time_batches(turns, 1, turn,
                          [&] { (*streams)[next % count].synchronize(rill::WaitPolicy::yield); });
    };
  });
  if (target.dropin && !is_blocking)
    group.add_alone("dropin", [&target, raw_side] { return raw_side(*target.dropin); });
  register_group(std::move(group));
}

void add_alternates(const Target& target, rill::Ordering ordering) {
  for (const bool work : {false, true})
    for (const size_t count : {1, 4096}) add_alternate(target, count, work, ordering);
}

}  // namespace

void add_stream_rows(const Target& target) {
  // These come first, since a context's first emulating stream changes its null stream for good.
  add_alternates(target, rill::Ordering::legacy);
  for (const size_t count : kStreamCounts) add_record(target, count);
  for (const size_t count : kStreamCounts) add_launch_record(target, count);
  add_shared_stream(target);
  for (const int threads : {0, 1, 4, 16}) add_ready(target, threads);
  add_alternates(target, rill::Ordering::legacy_except_raw_calls);
}

}  // namespace bench
