#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/sky_text.hpp"
#include "feedhorn/kinds.hpp"
#include "feedhorn/stage.hpp"
#include "io/fits/fits_file.hpp"

namespace feedhorn {
namespace {

/// FITS headers hold printable ASCII only.
std::string ascii(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

class Cards {
 public:
  explicit Cards(const FitsFile& file) : file_(file) {}

  void text(const std::string& key, const std::string& value) const {
    // A card holds 68 characters, and a quote counts twice.
    std::string fitting = ascii(value).substr(0, 68);
    while (fitting.size() + std::ranges::count(fitting, '\'') > 68) fitting.pop_back();
    file_.call(fits_write_key_str, key.c_str(), fitting.c_str(), "");
  }
  /// With all digits: VLBI pixels are 1e-9 degrees.
  void number(const std::string& key, double value) const {
    file_.call(fits_write_key_dbl, key.c_str(), value, 16, "");
  }
  void axis(int number_of_axis, const char* type, double pixel, double value, double step,
            const char* unit) const {
    const auto key = [&](const char* name) { return fmt::format("{}{}", name, number_of_axis); };
    text(key("CTYPE"), type);
    number(key("CRPIX"), pixel);
    number(key("CRVAL"), value);
    number(key("CDELT"), step);
    text(key("CUNIT"), unit);
  }

 private:
  const FitsFile& file_;
};

class WriteFits : public Stage {
 public:
  static Description describe() {
    return {.name = "write-fits",
            .summary = "Writes each product of an image stream as a FITS file",
            .inputs = {kind::kImage},
            .parameters = {Parameter::path("prefix",
                                           "Files are named PREFIX-dirty.fits and so on, or "
                                           "PREFIX-Q-dirty.fits with several Stokes parameters")}};
  }

  WriteFits(Host host, const Value& parameters)
      : host_(host), prefix_(parameters["prefix"].text()) {}

  StagePlan configure(const std::vector<Value>& inputs) override {
    header_ = inputs[0];
    for (const Value& stokes : header_["stokes"].items()) {
      for (const std::string& product : header_["products"].keys()) {
        const std::string path = path_of(stokes.text(), product);
        temporaries_[path] = host_.output(path);
      }
    }
    const std::string& frame = header_["frame"].text();
    if (frame != "J2000" && frame != "ICRS" && frame != "B1950") {
      host_.warn(fmt::format(
          "the phase centre is in the frame {}, but is written as if it were J2000", frame));
    }
    // With a GPU, the images of one Stokes parameter are copied here first.
    const uint64_t pixels = header_["size"].integer() * header_["size"].integer();
    const bool copied = header_["device"].text() != "cpu";
    return {.memory_bytes = copied ? 2 * pixels * header_["bits"].integer() / 8 : 0};
  }

  void process(int /*input*/, const Packet& packet, const Outlet& /*outlet*/) override {
    const std::string& stokes =
        header_["stokes"].items().at(packet.meta["stokes"].integer()).text();
    const std::string command = host_.report()["command"].text();
    for (const std::string& product : header_["products"].keys()) {
      const Tensor& image = packet[product];
      const std::string path = path_of(stokes, product);
      FitsFile file = FitsFile::create(temporaries_.at(path), path);
      const bool single = image.type() == DataType::of<float>();
      std::array<LONGLONG, 4> shape{image.shape().at(1), image.shape().at(0), 1, 1};
      file.call(fits_create_imgll, single ? FLOAT_IMG : DOUBLE_IMG, 4, shape.data());
      Cards(file).text("BUNIT", header_["products"][product].text());
      write_coordinates(Cards(file), image.shape(), stokes);
      write_observation(Cards(file), packet.meta);
      file.call(fits_write_history, ascii(command).c_str());
      // CFITSIO swaps bytes in the caller's array, which other stages share.
      constexpr int64_t kPiece = 1 << 16;
      const int64_t width = image.type().bits / 8;
      std::vector<char> piece(kPiece * width);
      for (int64_t first = 0; first < image.count(); first += kPiece) {
        const int64_t count = std::min(kPiece, image.count() - first);
        std::copy_n(static_cast<const char*>(image.raw()) + first * width, count * width,
                    piece.data());
        file.call(fits_write_img, single ? TFLOAT : TDOUBLE, first + 1, count, piece.data());
      }
      file.close();
    }
  }

 private:
  std::string path_of(const std::string& stokes, const std::string& product) const {
    const bool several = header_["stokes"].items().size() > 1;
    return fmt::format("{}-{}{}.fits", prefix_, several ? stokes + "-" : "", product);
  }

  void write_coordinates(const Cards& cards, const Shape& shape, const std::string& stokes) const {
    const double pixel = header_["scale"].real() / units::kDegree;
    const int64_t centre_x = shape[1] / 2 + 1;
    const int64_t centre_y = shape[0] / 2 + 1;
    const double bandwidth = header_["bandwidth"].real();
    cards.axis(1, "RA---SIN", static_cast<double>(centre_x),
               right_ascension_degrees(header_["ra"].real()), -pixel, "deg");
    cards.axis(2, "DEC--SIN", static_cast<double>(centre_y), header_["dec"].real() / units::kDegree,
               pixel, "deg");
    cards.axis(3, "FREQ", 1, header_["frequency"].real(), bandwidth > 0 ? bandwidth : 1, "Hz");
    cards.axis(4, "STOKES", 1, static_cast<double>(std::string("IQUV").find(stokes) + 1), 1, "");
    const std::string& frame = header_["frame"].text();
    cards.text("RADESYS", frame == "ICRS" ? "ICRS" : frame == "B1950" ? "FK4" : "FK5");
    cards.number("EQUINOX", frame == "B1950" ? 1950 : 2000);
    // The default is 0 at the north pole, which would turn the image round.
    cards.number("LONPOLE", 180);
    cards.text("SPECSYS", "TOPOCENT");
  }

  void write_observation(const Cards& cards, const Value& meta) const {
    cards.text("BTYPE", "Intensity");
    cards.number("BMAJ", meta["beam"]["major"].real() / units::kDegree);
    cards.number("BMIN", meta["beam"]["minor"].real() / units::kDegree);
    cards.number("BPA", meta["beam"]["angle"].real() / units::kDegree);
    cards.number("SUMWT", meta["sum_of_weights"].real());
    const double start = header_.has("start_time") ? header_["start_time"].real() : 0;
    if (!iso_time(start).empty()) {
      cards.text("DATE-OBS", iso_time(start));
      cards.number("MJD-OBS", std::floor(start) / units::kDay);
    }
    for (const auto& [key, name] :
         {std::pair("TELESCOP", "telescope"), {"OBSERVER", "observer"}, {"OBJECT", "source"}}) {
      cards.text(key, header_.has(name) ? header_[name].text() : "");
    }
    cards.text("ORIGIN", "Feedhorn " FEEDHORN_PLUGIN_VERSION);
  }

  Host host_;
  std::string prefix_;
  Value header_;
  std::map<std::string, std::string> temporaries_;
};

}  // namespace
}  // namespace feedhorn

FEEDHORN_PLUGIN(feedhorn::WriteFits, feedhorn::Stage)
