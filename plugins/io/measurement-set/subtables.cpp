#include <casacore/tables/Tables/ArrayColumn.h>
#include <casacore/tables/Tables/ScalarColumn.h>
#include <casacore/tables/Tables/TableDesc.h>
#include <casacore/tables/Tables/TableRecord.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "feedhorn/error.hpp"
#include "tables.hpp"

namespace feedhorn::ms {
namespace {

using casacore::ArrayColumn;
using casacore::ScalarColumn;

Table open_subtable(const Table& main, const char* name) {
  const casacore::TableRecord& keywords = main.keywordSet();
  if (!keywords.isDefined(name))
    throw BadInput(fmt::format("it is no Measurement Set: it has no {} table", name));
  return keywords.asTable(name, casacore::TableLock(casacore::TableLock::NoLocking));
}

Table row_holder(const Table& main, const char* name, int64_t row) {
  Table table = open_subtable(main, name);
  if (row < 0 || row >= static_cast<int64_t>(table.nrow())) {
    throw BadInput(
        fmt::format("the data refer to row {} of {}, which has {} rows", row, name, table.nrow()));
  }
  return table;
}

/// The frame is fixed for the column, or given for each row as a name or a code.
std::string frame_of(const Table& fields, int64_t row) {
  const casacore::TableRecord& keywords = casacore::TableColumn(fields, "PHASE_DIR").keywordSet();
  if (!keywords.isDefined("MEASINFO")) return "J2000";
  const casacore::TableRecord& measure = keywords.subRecord("MEASINFO");
  if (!measure.isDefined("VarRefCol"))
    return measure.isDefined("Ref") ? measure.asString("Ref") : "J2000";
  const casacore::TableColumn column(fields, measure.asString("VarRefCol"));
  if (column.columnDesc().dataType() == casacore::TpString) return column.asString(row);
  std::map<unsigned, std::string> names = {{0, "J2000"}, {4, "B1950"}, {21, "ICRS"}};
  if (measure.isDefined("TabRefCodes")) {
    const auto codes = measure.toArrayuInt("TabRefCodes").tovector();
    const auto types = measure.asArrayString("TabRefTypes").tovector();
    for (size_t i = 0; i < std::min(codes.size(), types.size()); ++i) names[codes[i]] = types[i];
  }
  const auto found = names.find(column.asInt(row));
  return found == names.end() ? "unknown" : found->second;
}

}  // namespace

Setup read_setup(const Table& main, int data_description) {
  constexpr std::array kByCode{"?",  "I",  "Q",  "U",  "V",  "RR", "RL",
                               "LR", "LL", "XX", "XY", "YX", "YY"};
  const Table descriptions = row_holder(main, "DATA_DESCRIPTION", data_description);
  const int window = ScalarColumn<int>(descriptions, "SPECTRAL_WINDOW_ID")(data_description);
  const int products = ScalarColumn<int>(descriptions, "POLARIZATION_ID")(data_description);
  const Table windows = row_holder(main, "SPECTRAL_WINDOW", window);
  const bool has_widths = windows.tableDesc().isColumn("CHAN_WIDTH") &&
                          casacore::TableColumn(windows, "CHAN_WIDTH").isDefined(window);
  const std::vector<double> widths =
      has_widths ? ArrayColumn<double>(windows, "CHAN_WIDTH")(window).tovector()
                 : std::vector<double>();
  Setup setup{window,
              ArrayColumn<double>(windows, "CHAN_FREQ")(window).tovector(),
              widths.empty() ? 0 : widths[0],
              {}};
  for (const size_t code :
       ArrayColumn<int>(row_holder(main, "POLARIZATION", products), "CORR_TYPE")(products)) {
    setup.correlations.emplace_back(kByCode.at(code < kByCode.size() ? code : 0));
  }
  return setup;
}

bool has_field(const Table& main, int64_t field) {
  return field >= 0 && field < row_count(open_subtable(main, "FIELD"));
}

Field read_field(const Table& main, int64_t field) {
  const Table fields = row_holder(main, "FIELD", field);
  const std::vector<double> direction = ArrayColumn<double>(fields, "PHASE_DIR")(field).tovector();
  if (direction.size() < 2) throw BadInput(fmt::format("field {} has no PHASE_DIR", field));
  return {fields.tableDesc().isColumn("NAME")
              ? ScalarColumn<casacore::String>(fields, "NAME")(field)
              : "",
          direction[0], direction[1], frame_of(fields, field)};
}

Instrument read_instrument(const Table& main) {
  Instrument instrument;
  const auto if_readable = [&](const char* name, const auto& read) {
    try {
      read(row_holder(main, name, 0));
    } catch (const std::exception&) {
      return;  // these tables only add labels and defaults
    }
  };
  if_readable("OBSERVATION", [&](const Table& table) {
    instrument.telescope = ScalarColumn<casacore::String>(table, "TELESCOPE_NAME")(0);
    instrument.observer = ScalarColumn<casacore::String>(table, "OBSERVER")(0);
  });
  if_readable("ANTENNA", [&](const Table& table) {
    instrument.antennas = static_cast<int64_t>(table.nrow());
    instrument.dish_diameter = ScalarColumn<double>(table, "DISH_DIAMETER")(0);
  });
  return instrument;
}

}  // namespace feedhorn::ms
