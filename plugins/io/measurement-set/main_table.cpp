#include <casacore/casa/Containers/Record.h>
#include <casacore/casa/OS/Path.h>
#include <casacore/tables/Tables/RefRows.h>
#include <casacore/tables/Tables/ScalarColumn.h>
#include <casacore/tables/Tables/TableDesc.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "feedhorn/error.hpp"
#include "row_slices.hpp"
#include "tables.hpp"

namespace feedhorn::ms {
namespace {

using casacore::IPosition;
using casacore::RefRows;
using casacore::ScalarColumn;
namespace fs = std::filesystem;

/// For a column that may be stored in either precision.
template <class Single, class Double, class Wanted>
void read_either(const Table& table, const std::string& column, const RefRows& rows,
                 const IPosition& shape, Wanted* to) {
  const casacore::DataType type = table.tableDesc().columnDesc(column).dataType();
  const bool is_double = type == casacore::TpDouble || type == casacore::TpDComplex;
  (is_double ? read_cells<Double, Wanted> : read_cells<Single, Wanted>)(table, column, rows, shape,
                                                                        to);
}

IPosition cell_shape(const Setup& setup) {
  return IPosition(2, static_cast<ssize_t>(setup.correlations.size()),
                   static_cast<ssize_t>(setup.frequencies.size()));
}

template <class Real>
void read_rows_as(const Table& main, const std::string& column, const Window& window,
                  const fh_raw_rows& request) {
  const RefRows rows = as_slices(&window.rows.at(request.first_row), request.rows);
  const IPosition shape = cell_shape(window.setup).concatenate(IPosition(1, request.rows));
  const int64_t hands = shape[0];
  const int64_t channels = shape[1];
  auto* weights = static_cast<Real*>(request.weights);
  read_uvw(main, window, request);
  read_either<casacore::Complex, casacore::DComplex>(
      main, column, rows, shape, static_cast<std::complex<Real>*>(request.values));
  if (window.has_weight_spectrum) {
    read_either<float, double>(main, "WEIGHT_SPECTRUM", rows, shape, weights);
  } else {
    std::vector<Real> by_row(hands * request.rows);
    read_either<float, double>(main, "WEIGHT", rows, IPosition(2, hands, request.rows),
                               by_row.data());
    for (int64_t row = 0, at = 0; row < request.rows; ++row) {
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t h = 0; h < hands; ++h) weights[at++] = by_row[row * hands + h];
      }
    }
  }
  // As bytes, so that the compiler vectorises the loop.
  std::vector<uint8_t> flags(shape.product());
  read_cells<bool>(main, "FLAG", rows, shape, reinterpret_cast<bool*>(flags.data()));
  std::transform(flags.begin(), flags.end(), weights, weights,
                 [](uint8_t flag, Real weight) { return flag != 0 ? 0 : weight; });
}

uint64_t tile_bytes(const casacore::Record& cubes) {
  uint64_t bytes = 0;
  for (int i = 0; i < static_cast<int>(cubes.nfields()); ++i) {
    const casacore::Record& cube = cubes.subRecord(i);
    const auto shape = cube.toArrayInt64("CubeShape").tovector();
    const auto tile = cube.toArrayInt64("TileShape").tovector();
    uint64_t size = cube.asInt64("BucketSize");
    for (size_t axis = 0; axis < shape.size(); ++axis)
      size *= (shape[axis] + tile.at(axis) - 1) / tile.at(axis);
    bytes += size;
  }
  return bytes;
}

}  // namespace

std::string literal_name(const std::string& path) {
  std::string name = std::filesystem::absolute(path);
  if (casacore::Path(name).expandedName() != casacore::Path(name).originalName())
    throw BadInput("casacore would expand a $ or ~ in its path; rename the folder");
  return name;
}

std::shared_ptr<const Table> open_table(const std::string& path) {
  return std::make_shared<Table>(literal_name(path),
                                 casacore::TableLock(casacore::TableLock::NoLocking), Table::Old);
}

bool is_one_file(const std::string& path) {
  return fs::exists(path + "/table.mf") || fs::exists(path + "/table.mfh5");
}

// casacore does not notice a short read, and would return stale memory as data.
void check_not_truncated(const Table& table, const std::string& data_column) {
  const std::set<std::string> needed = {data_column, "FLAG", "UVW", "WEIGHT", "WEIGHT_SPECTRUM"};
  for (const casacore::String& part : table.getPartNames(true)) {
    if (is_one_file(part)) continue;
    const casacore::Record managers = open_table(part)->dataManagerInfo();
    for (int i = 0; i < static_cast<int>(managers.nfields()); ++i) {
      const casacore::Record& manager = managers.subRecord(i);
      const casacore::Record& spec = manager.subRecord("SPEC");
      const auto columns = manager.asArrayString("COLUMNS").tovector();
      const auto is_needed = [&](const std::string& name) { return needed.count(name) != 0; };
      if (!spec.isDefined("HYPERCUBES") || std::none_of(columns.begin(), columns.end(), is_needed))
        continue;
      const std::string prefix = fmt::format("table.f{}_TSM", manager.asuInt("SEQNR"));
      uint64_t found = 0;
      for (const auto& file : fs::directory_iterator(std::string(part))) {
        if (file.path().filename().string().rfind(prefix, 0) == 0) found += file.file_size();
      }
      const uint64_t expected = tile_bytes(spec.subRecord("HYPERCUBES"));
      if (found < expected) {
        throw BadInput(
            fmt::format("the file is truncated: {}* has {} of {} bytes", prefix, found, expected));
      }
    }
  }
}

int64_t row_count(const Table& main) { return static_cast<int64_t>(main.nrow()); }

double time_of(const Table& main, uint64_t row) {
  return row < main.nrow() ? ScalarColumn<double>(main, "TIME")(row) : 0;
}

std::vector<std::string> data_columns(const Table& main) {
  std::vector<std::string> names;
  for (const casacore::String& name : main.tableDesc().columnNames()) {
    const casacore::ColumnDesc& column = main.tableDesc().columnDesc(name);
    if (column.isArray() &&
        (column.dataType() == casacore::TpComplex || column.dataType() == casacore::TpDComplex))
      names.push_back(name);
  }
  return names;
}

void check_cells(const Table& main, const std::string& column, Window& window) {
  const uint64_t row = window.rows[0];
  const IPosition expected = cell_shape(window.setup);
  const casacore::TableColumn data(main, column);
  if (!data.isDefined(row) || !data.shape(row).isEqual(expected)) {
    throw BadInput(
        fmt::format("in spw {}, {} is empty or does not have {} channels of {} correlations",
                    window.setup.window, column, expected[1], expected[0]));
  }
  if (main.tableDesc().isColumn("WEIGHT_SPECTRUM")) {
    const casacore::TableColumn spectrum(main, "WEIGHT_SPECTRUM");
    window.has_weight_spectrum = spectrum.isDefined(row) && spectrum.shape(row).product() > 0;
  }
}

void read_uvw(const Table& main, const Window& window, const fh_raw_rows& request) {
  read_cells<double>(main, "UVW", as_slices(&window.rows.at(request.first_row), request.rows),
                     IPosition(2, 3, request.rows), request.uvw);
}

void read_rows(const Table& main, const std::string& column, const Window& window,
               const fh_raw_rows& request) {
  (request.bits == 32 ? read_rows_as<float> : read_rows_as<double>)(main, column, window, request);
}

}  // namespace feedhorn::ms
