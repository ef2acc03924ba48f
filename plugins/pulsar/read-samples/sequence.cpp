#include "pulsar/read-samples/sequence.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace feedhorn::pulsar {
namespace {

std::unique_ptr<SampleFile> open_any(const std::string& path, bool plain) {
  const std::shared_ptr<ByteSource> source = ByteSource::open(path);
  for (const FileFormat* format : {&kSigproc, &kPsrfits, &kGuppi, &kPresto, &kDada}) {
    if (format->recognises(*source)) return format->open(source, plain);
  }
  if (source->available(0, 1) == 0) throw NoSamples(*source, "it is empty");
  source->refuse(
      "it is not GUPPI raw, DADA, SIGPROC, PSRFITS, or a PRESTO .dat with its .inf beside it");
}

/// A long recording has more files than the usual soft limit lets a process keep open.
void allow_more_open_files(size_t count) {
  constexpr size_t kForOthers = 512;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count + kForOthers) return;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, limit.rlim_cur + count);
  setrlimit(RLIMIT_NOFILE, &limit);
}

const char* difference(const Observation& a, const Observation& b) {
  if (a.kind != b.kind || a.order != b.order || a.complex != b.complex || a.coding != b.coding) {
    return "layout";
  }
  if (a.frequencies != b.frequencies) return "frequencies";
  if (a.polarisations != b.polarisations || a.products != b.products) return "polarisations";
  return std::abs(a.sample_time / b.sample_time - 1) > 1e-9 ? "sample time" : nullptr;
}

}  // namespace

Sequence::Sequence(const std::vector<std::string>& paths, bool plain) {
  allow_more_open_files(paths.size());
  for (const std::string& path : paths) {
    try {
      members_.push_back({open_any(path, plain)});
    } catch (const NoSamples& cause) {
      if (members_.empty() && &path == &paths.back()) throw;
      warnings_.push_back(std::string(cause.what()) + "; it is left out");
    }
  }
  std::ranges::sort(members_, [](const Member& a, const Member& b) {
    return a.file->observation.start - b.file->observation.start < 0;
  });
  observation_ = members_[0].file->observation;
  for (size_t i = 1; i < members_.size(); ++i) place(members_[i], members_[i - 1]);
  observation_.samples = members_.back().file->observation.samples;
  if (observation_.samples) *observation_.samples += members_.back().first_sample;
}

void Sequence::place(Member& member, const Member& before) {
  const Observation& it = member.file->observation;
  const ByteSource& source = *member.file->bytes;
  if (const char* what = difference(it, observation_)) {
    source.refuse(fmt::format("it differs from {} in its {}", observation_.origin, what));
  }
  if (it.source != before.file->observation.source) {
    warnings_.push_back(fmt::format("{} is of the source '{}', but {} of '{}'", source.name(),
                                    it.source, before.file->bytes->name(),
                                    before.file->observation.source));
  }
  const double first = std::round((it.start - observation_.start) / it.sample_time);
  if (first > double{kMostSamples})
    source.refuse("it begins too long after " + observation_.origin);
  member.first_sample = static_cast<int64_t>(first);
  const std::optional<int64_t> length = before.file->observation.samples;
  if (!length) before.file->bytes->refuse("a pipe must be the last input");
  // The start of a filterbank is often one double, which is good to about a microsecond.
  const int64_t end = before.first_sample + *length;
  const double miss = static_cast<double>(std::abs(member.first_sample - end)) * it.sample_time;
  if (!it.is_voltages() && miss < 2e-6) member.first_sample = end;
  if (member.first_sample < end - before.file->overlap) {
    source.refuse(
        fmt::format("it begins {:.6g} s before {} ends", miss, before.file->bytes->name()));
  }
}

bool Sequence::has_pipe() const {
  return std::ranges::any_of(members_, [](const Member& it) { return !it.file->bytes->size(); });
}

int64_t Sequence::step_bits() const {
  return observation_.codes() * observation_.coding.bits *
         (observation_.order == Order::kTimeChannelPol ? observation_.channels() : 1);
}

void Sequence::skip(int64_t samples) {
  rest_.first_sample += samples;
  rest_.samples -= samples;
  rest_.offset += samples * step_bits() / 8;
}

bool Sequence::fetch(int64_t wanted) {
  while (rest_.samples <= 0 && current_ < members_.size()) {
    const Member& member = members_[current_];
    const std::optional<Stretch> stretch = member.file->next(wanted);
    if (!stretch) {
      ++current_;
      continue;
    }
    rest_ = {*stretch, member.file.get()};
    rest_.first_sample += member.first_sample;
    const int64_t repeated = std::max<int64_t>(0, end_ - rest_.first_sample);
    skip(step_bits() % 8 == 0 ? repeated : round_up(repeated, kWholeBytes));
  }
  return rest_.samples > 0;
}

std::optional<Piece> Sequence::next(int64_t most) {
  if (!fetch(most)) return std::nullopt;
  Piece piece = rest_;
  // Equal parts let the pools reuse their buffers.
  const int64_t part = divide_up(rest_.samples, divide_up(rest_.samples, most));
  piece.samples = std::min(rest_.samples, round_up(part, step_bits() % 8 == 0 ? 1 : kWholeBytes));
  skip(piece.samples);
  end_ = rest_.first_sample;
  return piece;
}

void Sequence::rewind() {
  for (const Member& member : members_) member.file->rewind();
  current_ = 0;
  rest_ = {};
  end_ = 0;
}

void Sequence::cancel() const {
  for (const Member& member : members_) member.file->bytes->cancel();
}

std::vector<std::string> Sequence::take_warnings() {
  std::vector<std::string> fresh = std::exchange(warnings_, {});
  for (Member& member : members_) {
    const std::vector<std::string>& all = member.file->warnings;
    while (member.warnings_taken < all.size()) fresh.push_back(all[member.warnings_taken++]);
  }
  return fresh;
}

}  // namespace feedhorn::pulsar
