#include "work.hpp"

#include <algorithm>
#include <map>

namespace rill::python {
namespace {

constexpr size_t kMostStreams = 32;
/// A stream keeps twice this much of other libraries' temporaries, and its latest two.
constexpr size_t kKeptBytes = size_t{128} << 20;
/// The stream may be waiting for this thread.
constexpr std::chrono::seconds kPatience{1};

/// Until any memory has a peer, a graph's launch need not look at its memory.
bool has_any_peer = false;

std::map<uint64_t, GraphUses*>& open_captures() {
  static auto* by_id = new std::map<uint64_t, GraphUses*>;
  return *by_id;
}

bool contains(const std::vector<nb::object>& objects, nb::handle wanted) {
  return std::ranges::any_of(objects, [&](const nb::object& each) { return each.is(wanted); });
}

/// Whether a peer can get no more work that a later operation would have to follow.
bool has_ended(const nb::object& peer) {
  const PyStream& stream = stream_in(peer);
  return stream.life == PyStream::Life::kOneOperation ||
         (stream.life == PyStream::Life::kWithLender && Py_REFCNT(stream.lender.ptr()) == 1);
}

}  // namespace

void Storage::note_stream(nb::handle stream) {
  if (!context && !is_imported_once) return;
  PyStream& added = stream_in(stream);
  if (added.is_per_thread) {
    const std::thread::id self = std::this_thread::get_id();
    const bool is_alone = !per_thread_work.context || per_thread_work.thread == self;
    per_thread_work = {added.context, is_alone ? self : std::thread::id()};
  }
  if (contains(streams, stream)) return;
  streams.push_back(nb::borrow(stream));
  ++added.notes;
  if (streams.size() % kMostStreams != 0) return;
  // Other threads may use the list while this one asks the driver.
  for (const nb::object& known : std::vector(streams)) {
    PyStream& own = stream_in(known);
    const auto is_dropped = [&] { return Py_REFCNT(known.ptr()) == own.notes + 1; };
    if (is_dropped() && unlocked([&] { return own.value.ready(); }) && is_dropped())
      own.notes -= std::erase_if(streams, [&](const nb::object& each) { return each.is(known); });
  }
}

void Storage::add_peer(nb::handle stream) {
  has_any_peer = true;
  const PyStream& added = stream_in(stream);
  const auto is_same = [&](const nb::object& peer) {
    return stream_in(peer).native == added.native && stream_in(peer).context == added.context;
  };
  if (std::ranges::none_of(peers, is_same)) peers.push_back(nb::borrow(stream));
}

// ---- Captures

uint64_t capture_id(const PyStream& stream) {
  rill_capture_status status = RILL_CAPTURE_NONE;
  uint64_t id = 0;
  detail::check(rill_stream_capture_status(stream.value.handle(), &status, &id));
  return id;
}

void GraphUses::keep_with_native_graph() const {
  if (of_native_graph && !*of_native_graph) *of_native_graph = kept.inc_ref();
}

void GraphUses::add(const std::shared_ptr<Storage>& storage) {
  std::erase_if(memory,
                [&](const auto& known) { return known.expired() || known.lock() == storage; });
  memory.push_back(storage);
}

OpenCapture::OpenCapture(const PyStream& stream) {
  using Reference = std::shared_ptr<nb::handle>;
  auto reference =
      std::make_unique<Reference>(uses.of_native_graph = std::make_shared<nb::handle>());
  const auto release = [](void* own) {
    const std::unique_ptr<Reference> last(static_cast<Reference*>(own));
    if (**last) release_reference((*last)->ptr());
  };
  call(rill_stream_keep_alive, stream.value.handle(), release, reference.get());
  static_cast<void>(reference.release());
  id_ = unlocked([&] { return capture_id(stream); });
  open_captures()[id_] = &uses;
}

OpenCapture::~OpenCapture() { open_captures().erase(id_); }

GraphUses* OpenCapture::of(const PyStream& stream) {
  if (open_captures().empty()) return nullptr;
  const auto found = open_captures().find(unlocked([&] { return capture_id(stream); }));
  return found == open_captures().end() ? nullptr : found->second;
}

// After a failure the reference stays, since the work that needs it has been submitted.
void keep_alive(const PyStream& stream, nb::handle object) {
  if (GraphUses* graph = OpenCapture::of(stream)) return graph->kept.append(object);
  call(rill_stream_keep_alive, stream.value.handle(), release_reference, object.inc_ref().ptr());
}

// A host that runs ahead would keep every step's temporaries. An array that comes again and again
// counts once.
void limit_kept(PyStream& stream, const PySpan& span) {
  auto& kept = stream.kept;
  if (std::ranges::count(kept.latest, span.data) > 0) return;
  kept.latest[kept.count++ % kept.latest.size()] = span.data;
  if ((kept.bytes += span.bytes()) < kKeptBytes) return;
  kept.bytes = 0;
  Event latest = unlocked([&] { return stream.value.record(); });
  const Held<Event> earlier(std::exchange(kept.earlier.value, std::move(latest)));
  try {
    if (earlier.value) unlocked([&] { earlier.value.synchronize(kPatience); });
  } catch (const Error& error) {
    if (error.status() != RILL_ERROR_TIMEOUT) throw;
  }
}

// ---- One operation

void Work::add(nb::handle span, bool is_used_later) {
  if (spans_.empty()) spans_.reserve(8);
  spans_.push_back({span, is_used_later});
  for (const nb::object& peer : span_in(span).storage->peers) add_peer(peer);
}

void Work::add(nb::handle array, nb::handle peers) {
  if (arrays_.empty()) arrays_.reserve(8);
  arrays_.push_back(array);
  for (const nb::handle peer : nb::borrow<nb::tuple>(peers)) add_peer(peer);
}

void Work::add(const GraphUses& graph) {
  graph_ = &graph;
  if (!has_any_peer) return;
  for (const auto& memory : graph.memory)
    if (const std::shared_ptr<Storage> storage = memory.lock())
      for (const nb::object& peer : storage->peers) add_peer(peer);
}

// A named stream comes first. If that is capturing, the work joins its capture, and then has to
// leave the null stream alone.
void Work::add_peer(nb::handle peer) {
  const PyStream& other = stream_in(peer);
  const bool is_itself = other.native == stream_.native && other.context == stream_.context;
  if (stream_.orders_shared_memory && !is_itself && !contains(peers_, peer))
    peers_.insert(other.native == 0 ? peers_.end() : peers_.begin(), nb::borrow(peer));
}

// A graph cannot wait for work from outside. Its launch is ordered instead.
void Work::follow_peers() {
  const auto is_foreign = [](const Used& used) { return bool(span_in(used.span).storage->owner); };
  if (peers_.empty() && arrays_.empty() && std::ranges::none_of(spans_, is_foreign)) return;
  is_captured_ = capture_id(stream_) != 0;
  for (const nb::object& peer : peers_) {
    const PyStream& other = stream_in(peer);
    const bool is_capturing = other.native != 0 && capture_id(other) != 0;
    if (is_capturing ? stream_.native == 0 : is_captured_) continue;
    stream_.value.wait(other.value);
    followed_.push_back(&other);
    is_captured_ |= is_capturing;
  }
}

void Work::lead_peers(bool may_throw) {
  for (const PyStream* other : std::exchange(followed_, {})) {
    const rill_status status =
        rill_stream_wait_stream(other->value.handle(), stream_.value.handle());
    if (may_throw) detail::check(status);
  }
}

void Work::finish() {
  GraphUses* const capture = OpenCapture::of(stream_);
  if (graph_ && nb::len(graph_->kept) > 0) keep_alive(stream_, graph_->kept);
  // By index, since `note_stream` may let another thread patch the graph.
  for (size_t i = 0; graph_ && i < graph_->memory.size(); ++i)
    if (const std::shared_ptr<Storage> storage = graph_->memory[i].lock()) {
      if (capture) capture->add(storage);
      storage->note_stream(object_);
    }
  std::vector<nb::object> imports;
  if (is_captured_)
    for (const nb::handle array : arrays_)
      spans_.push_back({imports.emplace_back(as_span(array, object_)), true});
  const bool is_ordered = stream_.orders_shared_memory && !is_captured_;
  for (const auto& [object, is_used_later] : spans_) {
    const PySpan& span = span_in(object);
    Storage& storage = *span.storage;
    storage.note_stream(object_);
    // The null stream has followed them by now, through this stream.
    if (is_ordered || !storage.context) std::erase_if(storage.peers, has_ended);
    if (!is_used_later) continue;
    if (capture) capture->add(span.storage);
    if (!storage.owner || (storage.is_reused_in_order && is_ordered)) continue;
    keep_alive(stream_, object);
    if (!is_captured_) limit_kept(stream_, span);
  }
}

void Work::finish_after_failure() noexcept {
  for (Used& used : spans_)
    used.is_used_later |= span_in(used.span).storage->kind != MemoryKind::ordinary;
  try {
    finish();
  } catch (const std::exception&) {  // the first failure is the one to tell
  }
}

}  // namespace rill::python
