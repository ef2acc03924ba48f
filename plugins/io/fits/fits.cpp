#include "feedhorn/format.hpp"
#include "io/fits/fits_file.hpp"

namespace feedhorn {
namespace {

class Fits {
 public:
  static Description describe() {
    return {.name = "fits",
            .role = "format",
            .summary = "Any other FITS file, for its primary header",
            .file_begins = "SIMPLE  ="};
  }

  Fits(Host /*host*/, const Value& parameters) : file_(FitsFile::open(parameters["path"].text())) {}

  Value inspect() const {
    Value summary = Value::map();
    for (const auto& [key, value] : file_.cards())
      summary.set(key, file_.text(key).value_or(value));
    if (const std::string cut = file_.truncation(); !cut.empty()) summary.set("truncated", cut);
    return summary;
  }

 private:
  FitsFile file_;
};

}  // namespace
}  // namespace feedhorn

FEEDHORN_PLUGIN(feedhorn::Fits, feedhorn::Format)
