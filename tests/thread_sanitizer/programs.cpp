// usage: programs NAME [forget]. Built with -fsanitize=thread against a librill that is not. With
// `forget` a program leaves out its wait. Its accesses are then still far apart in time.
#include <map>
#include <rill/loop.hpp>
#include <rill/reduce.hpp>
#include <rill/rill.hpp>
#include <thread>

namespace {

constexpr size_t kCount = 1000;
bool waits = true;

/// The sanitizer takes a relaxed atomic for no order.
struct Signal {
  void set() { is_set.store(true, std::memory_order_relaxed); }
  void await() const {
    while (!is_set.load(std::memory_order_relaxed)) std::this_thread::yield();
  }
  std::atomic<bool> is_set{false};
};

void add(rill::StreamRef stream, int* to, const int* from) {
  rill::for_each(
      stream, kCount, RILL_LAMBDA(size_t i) { to[i] += from[i]; });
}

struct Rig {
  Rig() {
    a.fill(x, 1);
    a.fill(y, 2);
    a.synchronize();
  }
  ~Rig() { gpu.synchronize(); }

  /// Returns once the stream's work has run, and rill has found that out for itself.
  void let_finish(rill::StreamRef stream) const {
    const auto done = std::make_shared<Signal>();
    stream.call([signal = done.get()] { signal->set(); });
    done->await();
    kept.push_back(done);
    static_cast<void>(rill::Buffer<int>(stream, kCount));
  }
  void order() const {
    let_finish(a);
    if (waits) b.wait(a);
  }

  mutable std::vector<std::shared_ptr<Signal>> kept;
  rill::Context gpu = rill::Context::open("host");
  rill::Stream a{gpu, "a"}, b{gpu, "b"};
  rill::Buffer<int> x{gpu, kCount}, y{gpu, kCount, rill::MemoryKind::pinned};
};

void two_kernels(const Rig& rig) {
  add(rig.a, rig.x.data(), rig.y.data());
  rig.order();
  add(rig.b, rig.y.data(), rig.x.data());
}

void fill_and_copy(const Rig& rig) {
  rig.a.fill(rig.x, 3);
  rig.order();
  rig.b.copy(rig.y, rig.x);
}

void blocking_copy(const Rig& rig) {
  std::vector<int> values(kCount);
  add(rig.a, rig.x.data(), rig.y.data());
  rig.order();
  rig.b.copy_blocking(values, rig.x);
  values[0] = 0;
}

void host_reads_a_download(const Rig& rig) {
  rig.a.copy(rig.y, rig.x);
  rig.let_finish(rig.a);
  if (waits) rig.a.record().synchronize();
  std::printf("%d\n", rig.y.data()[0]);
}

void snapshot_after_a_graph(const Rig& rig) {
  const rill::Buffer<int> target{rig.b, kCount};
  rig.a.capture([&] { rig.a.copy(rig.y, rig.x); }).launch(rig.a);
  rig.let_finish(rig.a);
  if (waits) rig.b.copy(target, rill::snapshot(rig.y.data(), kCount));
  std::printf("%d\n", rig.y.data()[0]);
}

void host_writes_an_upload(const Rig& rig) {
  std::vector<int> values(kCount);
  rig.a.copy(rig.x, rill::unowned(values));
  rig.let_finish(rig.a);
  while (waits && !rig.a.ready()) continue;
  values[0] = 1;
  rig.a.synchronize();
  std::printf("%d\n", values[0]);
}

void indices_of_one_kernel(const Rig& rig) {
  int* x = rig.x.data();
  const size_t stride = waits ? 1 : 0;
  rill::for_each(
      rig.a, kCount, RILL_LAMBDA(size_t i) { ++x[i * stride]; });
}

void branches_of_a_graph(const Rig& rig) {
  const rill::Graph inner = rig.a.capture([&] { add(rig.a, rig.x.data(), rig.y.data()); });
  const rill::Graph graph = rig.a.capture([&] {
    rig.b.wait(rig.a);
    inner.launch(rig.a);
    if (waits) rig.b.wait(rig.a);
    rig.b.copy(rig.y, rig.x);
    rig.a.wait(rig.b);
    inner.launch(rig.a);
  });
  for (int i = 0; i < 3; ++i) graph.launch(i % 2 ? rig.a : rig.b);
}

void two_threads(const Rig& rig) {
  Signal submitted;
  std::thread first([&] {
    add(rig.a, rig.x.data(), rig.y.data());
    rig.a.synchronize();
    submitted.set();
  });
  submitted.await();
  if (waits) rig.b.wait(rig.a);
  rig.b.fill(rig.x, 0);
  rig.b.synchronize();
  first.join();
}

void the_null_stream(const Rig& rig) {
  const rill::Stream other{rig.gpu, "other", rill::Priority::normal,
                           waits ? rill::Ordering::legacy : rill::Ordering::none};
  add(other, rig.x.data(), rig.y.data());
  rig.let_finish(other);
  rig.gpu.null_stream().fill(rig.x, 0);
}

void a_continuation(const Rig& rig) {
  const rill::CompletionQueue queue{rill::Background::on};
  int total = 1;
  add(rig.a, rig.x.data(), rig.y.data());
  rig.let_finish(rig.a);
  queue.after(waits ? rig.a : rig.b, [&, x = rig.x.data()](const rill::Status&) { total += x[0]; });
  queue.synchronize();
  std::printf("%d\n", total);
}

/// Temporaries, snapshots, sums and closures that own memory, on several threads.
void a_solver(const Rig& rig) {
  const auto solve = [&] {
    const rill::Stream stream{rig.gpu};
    rill::Loop loop{stream, rill::LoopMode::graph};
    std::vector<int> values(kCount, 1);
    for (int step = 0; step < 30; ++step)
      loop.run([&] {
        const rill::Buffer<int> temporary{stream, kCount};
        stream.copy(temporary, rill::snapshot(values));
        values[0] = step;
        const auto factor = std::make_shared<int>(step);
        int* own = waits ? temporary.data() : rig.x.data();
        rill::for_each(stream, kCount, [=](size_t i) { own[i] *= *factor; });
        if (step % 3 == 0)
          values[1] = rill::sum(
                          stream, kCount, RILL_LAMBDA(size_t i) { return own[i] != 0; })
                          .get();
      });
  };
  std::thread other(solve);
  solve();
  other.join();
}

}  // namespace

int main(int count, char** words) {
#define PROGRAM(name) \
  { #name, name }
  const std::map<std::string, void (*)(const Rig&)> programs{PROGRAM(two_kernels),
                                                             PROGRAM(fill_and_copy),
                                                             PROGRAM(blocking_copy),
                                                             PROGRAM(host_reads_a_download),
                                                             PROGRAM(snapshot_after_a_graph),
                                                             PROGRAM(host_writes_an_upload),
                                                             PROGRAM(indices_of_one_kernel),
                                                             PROGRAM(branches_of_a_graph),
                                                             PROGRAM(two_threads),
                                                             PROGRAM(the_null_stream),
                                                             PROGRAM(a_continuation),
                                                             PROGRAM(a_solver)};
  waits = count < 3;
  programs.at(words[1])(Rig());
}
