#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>

#include "column_writer.hpp"
#include "common/sky_text.hpp"
#include "feedhorn/format.hpp"
#include "feedhorn/visibility_column.hpp"
#include "feedhorn/visibility_file.hpp"
#include "io/selection.hpp"
#include "naming_the_file.hpp"
#include "tables.hpp"

namespace feedhorn::ms {
namespace {

class MeasurementSet {
 public:
  static Description describe() {
    return {.name = "measurement-set",
            .role = "format",
            .summary = "Visibilities in a casacore Measurement Set",
            .folder_holds = "table.dat"};
  }

  MeasurementSet(Host host, const Value& parameters)
      : host_(host), path_(parameters["path"].text()) {}

  Value inspect() const {
    return naming_the_file(path_, [&] {
      const auto table = open_table(path_);
      const Table& main = *table;
      const Instrument instrument = read_instrument(main);
      const Census census(main);
      Value fields = Value::list();
      for (const auto& [id, rows] : census.rows_of_field) {
        const Field field =
            has_field(main, id) ? read_field(main, id) : Field{"(not in FIELD)", 0, 0, ""};
        fields.push_back(Value::map({{"field", id},
                                     {"name", field.name},
                                     {"ra_deg", right_ascension_degrees(field.ra)},
                                     {"dec_deg", field.dec / units::kDegree},
                                     {"frame", field.frame},
                                     {"rows", rows}}));
      }
      Value windows = Value::list();
      for (const auto& [id, rows] : census.rows_of_description) {
        const Setup setup = read_setup(main, id);
        windows.push_back(Value::map(
            {{"spw", setup.window},
             {"channels", setup.frequencies.size()},
             {"first_frequency_hz", setup.frequencies.empty() ? 0 : setup.frequencies[0]},
             {"channel_width_hz", setup.channel_width},
             {"correlations", setup.correlations},
             {"rows", rows}}));
      }
      return Value::map({{"telescope", instrument.telescope},
                         {"antennas", instrument.antennas},
                         {"date", iso_time(time_of(main, 0))},
                         {"rows", row_count(main)},
                         {"columns", data_columns(main)},
                         {"fields", fields},
                         {"windows", windows}});
    });
  }

  Value select(const Value& selection) { return select_rows(selection, false); }
  Value select_column(const Value& selection) { return select_rows(selection, true); }

  void read(const fh_raw_rows& request) {
    const Window& window = windows_.at(request.window);
    naming_the_file(path_, [&] {
      if (!open_) open_ = open_table(path_);
      read_rows(*open_, column_, window, request);
      // A long list of inputs would otherwise run out of descriptors.
      if (request.first_row + request.rows == std::ssize(window.rows)) open_.reset();
    });
  }

  void read_uvw(const fh_raw_rows& request) {
    naming_the_file(path_, [&] {
      if (!open_) open_ = open_table(path_);
      ms::read_uvw(*open_, windows_.at(request.window), request);
    });
  }

  void put(const fh_raw_rows& request) { writer_->put(request); }
  void add(const fh_raw_rows& request, const double* shares) { writer_->add(request, shares); }

  void commit() {
    open_.reset();
    writer_->commit();
  }

 private:
  Value select_rows(const Value& selection, bool to_write) {
    const auto table = naming_the_file(path_, [&] { return open_table(path_); });
    const Table& main = *table;
    refuse_overrides(path_, selection);
    if (to_write) {
      column_ = selection["column"].text();
      writer_ = std::make_unique<ColumnWriter>(host_, path_, main, selection, windows_);
    } else {
      choose_column(main, selection);
    }
    const Census census = naming_the_file(path_, [&] {
      check_not_truncated(main, column_);
      return Census(main);
    });
    std::set<int64_t> fields;
    for (const auto& [id, rows] : census.rows_of_field) fields.insert(id);
    const int64_t field_id = choose_field(path_, selection, fields);

    std::map<int, Window> by_description = naming_the_file(path_, [&] {
      return scan_rows(main, census, static_cast<int>(field_id), selection["part"].integer(),
                       selection["parts"].integer(), !to_write);
    });
    std::set<int64_t> present;
    for (const auto& [id, window] : by_description) present.insert(window.setup.window);
    const std::set<int64_t> chosen = choose_windows(path_, selection, present);

    return naming_the_file(path_, [&] {
      windows_.clear();
      Value summaries = Value::list();
      for (auto& [id, window] : by_description) {
        const Setup& setup = window.setup;
        if (!chosen.contains(setup.window)) continue;
        if (!to_write && !window.rows.empty()) check_cells(main, column_, window);
        summaries.push_back(window_summary(setup.window, std::ssize(window.rows), setup.frequencies,
                                           setup.channel_width, setup.correlations,
                                           window.baselines));
        windows_.push_back(std::move(window));
      }
      if (to_write) writer_->select(main, field_id, chosen.size() == present.size());
      const Field field = read_field(main, field_id);
      const Instrument instrument = read_instrument(main);
      const uint64_t first_row = windows_.empty() ? 0 : windows_[0].first_row;
      return Value::map({{"field", field_id},
                         {"fields", std::vector(fields.begin(), fields.end())},
                         {"column", column_},
                         {"source", field.name},
                         {"telescope", instrument.telescope},
                         {"observer", instrument.observer},
                         {"dish_diameter", instrument.dish_diameter},
                         {"frame", field.frame},
                         {"ra", field.ra},
                         {"dec", field.dec},
                         {"start_time", time_of(main, first_row)},
                         {"windows", summaries}});
    });
  }

  void choose_column(const Table& main, const Value& selection) {
    const std::vector<std::string> columns = data_columns(main);
    const auto exists = [&](const std::string& name) {
      return std::ranges::count(columns, name) != 0;
    };
    column_ = exists("CORRECTED_DATA") ? "CORRECTED_DATA" : "DATA";
    if (selection.has("column")) column_ = selection["column"].text();
    if (!exists(column_)) {
      throw BadInput(fmt::format("{}: there is no data column {}; it has: {}", path_, column_,
                                 fmt::join(columns, ", ")));
    }
  }

  Host host_;
  std::string path_;
  std::string column_;
  std::vector<Window> windows_;
  std::shared_ptr<const Table> open_;
  std::unique_ptr<ColumnWriter> writer_;
};

}  // namespace
}  // namespace feedhorn::ms

FEEDHORN_PLUGIN(feedhorn::ms::MeasurementSet, feedhorn::Format, feedhorn::VisibilityFile,
                feedhorn::VisibilityColumn)
