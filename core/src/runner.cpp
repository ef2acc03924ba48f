#include "runner.hpp"

#include <algorithm>
#include <utility>

#include "failure.hpp"

namespace feedhorn::core {
namespace {

/// The stages that take part in one pass over the data. A replay is a pass inside a pass: it
/// runs the stages upstream of `target`, whose own output still belongs to the outer pass.
struct Pass {
  std::vector<bool> members;
  size_t target = SIZE_MAX;
  const Pass* outer = nullptr;
};

/// A stage's first input, kept while it fits, so that a replay need not read the files again.
struct Recording {
  bool open = false;
  bool complete = false;
  uint64_t bytes = 0;
  std::vector<std::pair<uint32_t, HeldPacket>> packets = {};
};

class Runner {
 public:
  Runner(Session& session, const Pipeline& pipeline, const Observer& observer)
      : session_(session),
        observer_(observer),
        nodes_(pipeline.nodes()),
        fixed_memory_(pipeline.fixed_memory()) {
    for (const Node& node : nodes_) recordings_.push_back({node.replay, node.replay});
  }

  void run(const Pass& pass) {
    std::vector<size_t> sources;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (pass.members[i] && nodes_[i].inputs.empty()) sources.push_back(i);
    }
    // Sources take turns, so that a stage with two inputs need not hold one of them whole.
    std::vector<int32_t> next(nodes_.size(), FH_NEXT_MORE);
    while (!sources.empty()) {
      std::vector<size_t> unfinished;
      for (const size_t source : sources) {
        if (finish_once(source, pass, next[source])) unfinished.push_back(source);
      }
      sources = unfinished;
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (!pass.members[i] || nodes_[i].inputs.empty()) continue;
      recordings_[i].open = false;
      while (finish_once(i, pass, next[i])) {
      }
      recordings_[i] = {};
    }
  }

 private:
  struct Queue {
    Runner& runner;
    const Node& node;
    std::vector<HeldPacket> packets = {};
  };

  static fh_status emit(const fh_outlet* outlet, const fh_packet* packet) noexcept {
    auto& queue = *static_cast<Queue*>(outlet->context);
    try {
      if (packet->ready != nullptr) queue.runner.wait_for(packet->ready, queue.node);
      queue.packets.emplace_back(*packet);
      return FH_OK;
    } catch (const std::exception& error) {
      const fh_host* host = queue.node.instance->host();
      return host->fail(host, FH_FAILED, error.what());
    }
  }

  void wait_for(void* event, const Node& node) {
    const Instance& device = *session_.service("device", node.instance->device());
    Instance::check(device.device_table().wait(device.self(), event));
  }

  /// Makes one call of a stage, then passes on what it emitted.
  template <class Call>
  void call_stage(size_t position, const Pass& pass, Call call) {
    const Node& node = nodes_[position];
    Queue queue{*this, node};
    const fh_outlet outlet{sizeof(fh_outlet), &queue, emit};
    const Clock::time_point start = Clock::now();
    try {
      Instance::check(contain_exceptions([&] { return call(node, &outlet); }));
    } catch (const Failure& failure) {
      throw failure.within(node.instance->label());
    }
    node.instance->add_host_time(nullptr, seconds_since(start));
    queue.packets.resize(
        static_cast<size_t>(session_.world().max(static_cast<double>(queue.packets.size()))));
    for (HeldPacket& queued : queue.packets) {
      const HeldPacket packet = std::move(queued);
      deliver(position, packet, pass);
    }
  }

  /// Returns whether any rank wants another call. One that is done only keeps step from then on.
  bool finish_once(size_t position, const Pass& pass, int32_t& next) {
    call_stage(position, pass, [&](const Node& node, const fh_outlet* outlet) {
      return next == FH_NEXT_DONE ? FH_OK
                                  : node.stage->finish(node.instance->self(), outlet, &next);
    });
    const auto wanted = static_cast<int32_t>(session_.world().max(next));
    if (wanted == FH_NEXT_REPLAY) {
      replay(position, pass);
      next = FH_NEXT_MORE;
    }
    return wanted != FH_NEXT_DONE;
  }

  void deliver(size_t from, const HeldPacket& packet, const Pass& pass) {
    for (size_t to = from + 1; to < nodes_.size(); ++to) {
      if (!pass.members[to] && to != pass.target) continue;
      for (uint32_t port = 0; port < nodes_[to].inputs.size(); ++port) {
        if (nodes_[to].inputs[port] != from) continue;
        const HeldPacket local = bring_to(nodes_[to].instance->device(), nodes_[to], packet);
        record(to, port, local);
        if (observer_ && nodes_[to].header.is_null())
          observer_(nodes_[from], bring_to("cpu", nodes_[to], local));
        process(to, port, local, to == pass.target ? *pass.outer : pass);
      }
    }
  }

  void process(size_t position, uint32_t port, const HeldPacket& packet, const Pass& pass) {
    call_stage(position, pass, [&](const Node& node, const fh_outlet* outlet) {
      return node.stage->process(node.instance->self(), port, HeldPacket::View(packet).get(),
                                 outlet);
    });
  }

  HeldPacket bring_to(const std::string& device, const Node& node, const HeldPacket& packet) {
    if (packet.is_on(session_.device_info(device).type)) return packet;
    const Clock::time_point start = Clock::now();
    HeldPacket moved = packet.moved(device != "cpu", *session_.service("device", "cpu"),
                                    *session_.service("device", session_.run_device()));
    node.instance->add_host_time("transfer", seconds_since(start));
    return moved;
  }

  void record(size_t position, uint32_t port, const HeldPacket& packet) {
    Recording& recording = recordings_[position];
    if (!recording.open) return;
    const std::string device = nodes_[position].instance->device();
    // Half of what is free: the stages need the rest to work on these data.
    const uint64_t limit = (session_.device_info(device).budget - fixed_memory_[device]) / 2;
    recording.bytes += packet.bytes();
    recording.packets.emplace_back(port, packet);
    if (recording.bytes > limit) recording = {};
  }

  void replay(size_t position, const Pass& pass) {
    const Node& node = nodes_[position];
    if (!node.replay) {
      throw Failure("it asked for a replay that it had not declared", FH_FAILED)
          .within(node.instance->label());
    }
    if (session_.world().max(recordings_[position].complete ? 0 : 1) == 0) {
      for (const auto& [port, packet] : recordings_[position].packets) {
        process(position, port, packet, pass);
      }
      return;
    }
    recordings_[position] = {};
    for (size_t i = 0; i < position; ++i) {
      if (!node.upstream[i]) continue;
      call_stage(i, pass, [](const Node& upstream, const fh_outlet* /*outlet*/) {
        return upstream.stage->rewind(upstream.instance->self());
      });
    }
    run({node.upstream, position, &pass});
  }

  Session& session_;
  const Observer& observer_;
  const std::vector<Node>& nodes_;
  std::map<std::string, uint64_t> fixed_memory_;
  std::vector<Recording> recordings_;
};

}  // namespace

void run_pipeline(Session& session, const Pipeline& pipeline, const Observer& observer) {
  Runner(session, pipeline, observer).run({std::vector<bool>(pipeline.nodes().size(), true)});
}

}  // namespace feedhorn::core
