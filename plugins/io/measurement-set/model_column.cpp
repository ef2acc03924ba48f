#include "model_column.hpp"

#include <casacore/tables/DataMan/TiledShapeStMan.h>
#include <casacore/tables/Tables/ArrColDesc.h>
#include <casacore/tables/Tables/ArrayColumn.h>
#include <casacore/tables/Tables/ScalarColumn.h>
#include <casacore/tables/Tables/TableDesc.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "feedhorn/error.hpp"
#include "row_slices.hpp"
#include "shadow_set.hpp"
#include "tables.hpp"

namespace feedhorn::ms {
namespace {

using casacore::IPosition;

/// Unpolarised emission shows in the parallel hands only.
template <class Stored>
void write_as(Table& main, const std::string& column, const Setup& setup, const uint64_t* rows,
              int64_t count, const std::complex<double>* stokes_i) {
  const size_t hands = setup.correlations.size();
  const size_t samples = count * setup.frequencies.size();
  casacore::Array<Stored> cells(IPosition(3, static_cast<ssize_t>(hands),
                                          static_cast<ssize_t>(setup.frequencies.size()), count),
                                Stored(0));
  for (size_t hand = 0; hand < hands; ++hand) {
    const std::string& name = setup.correlations[hand];
    if (name != "I" && (name.size() != 2 || name[0] != name[1])) continue;
    for (size_t i = 0; i < samples; ++i) cells.data()[i * hands + hand] = Stored(stokes_i[i]);
  }
  casacore::ArrayColumn<Stored> target(main, column);
  const IPosition shape = cells.shape().getFirst(2);
  for (int64_t i = 0; i < count; ++i) {
    if (!target.isDefined(rows[i]) || !target.shape(rows[i]).isEqual(shape))
      target.setShape(rows[i], shape);
  }
  target.putColumnCells(as_slices(rows, count), cells);
}

std::map<int, Setup> all_setups(const Table& main) {
  std::map<int, Setup> setups;
  for (const auto& [id, rows] : Census(main).rows_of_description) setups[id] = read_setup(main, id);
  return setups;
}

/// Whether another process holds casacore's lock, which is on the first byte of this file.
bool is_locked(const std::string& path) {
  const int file = open((path + "/table.lock").c_str(), O_RDONLY);
  struct flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_len = 1;
  const bool locked = file >= 0 && fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  if (file >= 0) close(file);
  return locked;
}

/// With a storage manager of its own, so that no other column's files change. Every row gets zeros,
/// since other programs cannot read a column with gaps.
void add_column(Table& main, const std::string& column, const std::map<int, Setup>& setups) {
  constexpr size_t kTileValues = 1 << 15;
  const casacore::Vector<int> ids = casacore::ScalarColumn<int>(main, "DATA_DESC_ID").getColumn();
  const Setup& first = setups.at(ids[0]);
  const size_t cell = std::max<size_t>(1, first.correlations.size() * first.frequencies.size());
  const IPosition tile(3, static_cast<ssize_t>(first.correlations.size()),
                       static_cast<ssize_t>(first.frequencies.size()),
                       static_cast<ssize_t>(kTileValues / cell + 1));
  std::string manager = "Tiled" + column;
  for (bool taken = true; taken;) {
    try {
      main.findDataManager(manager);
      manager += "_";
    } catch (const casacore::AipsError&) {
      taken = false;
    }
  }
  main.addColumn(casacore::ArrayColumnDesc<casacore::Complex>(column, "Predicted visibilities", 2),
                 casacore::TiledShapeStMan(manager, tile));
  casacore::ArrayColumn<casacore::Complex> target(main, column);
  for (size_t row = 0; row < ids.size(); ++row) {
    const Setup& setup = setups.at(ids[row]);
    target.setShape(row, IPosition(2, static_cast<ssize_t>(setup.correlations.size()),
                                   static_cast<ssize_t>(setup.frequencies.size())));
  }
}

}  // namespace

void check_model_column(const Table& main, const std::string& column) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (column.empty() || column.size() > 64 || !std::all_of(column.begin(), column.end(), is_plain))
    throw BadInput(fmt::format(
        "a column's name needs up to 64 letters, digits and underscores, not '{:.70}'", column));
  const std::vector<std::string> columns = data_columns(main);
  if (main.tableDesc().isColumn(column) && std::count(columns.begin(), columns.end(), column) == 0)
    throw BadInput(fmt::format("the column {} does not hold visibilities", column));
  if (!Table::isWritable(main.tableName())) throw BadInput("the set is not writable");
  for (const casacore::String& part : main.getPartNames(true)) {
    if (is_one_file(part))
      throw BadInput("it is stored as one MultiFile, which an interrupted run could damage");
  }
  if (!main.isRootTable() && !main.tableDesc().isColumn(column))
    throw BadInput(fmt::format(
        "it is a selection from another set, which has no column {}; predict into that set",
        column));
  if (is_locked(main.tableName())) throw BadInput("another program has the set open");
}

void update_column(const std::string& path, const std::string& column,
                   const std::function<void(Table&)>& write) {
  const casacore::TableLock lock(casacore::TableLock::PermanentLocking);
  const std::map<int, Setup> setups = all_setups(*open_table(path));
  Table main(literal_name(path), lock, Table::Update);
  const bool is_new = !main.tableDesc().isColumn(column);
  if (is_new) add_column(main, column, setups);
  if (is_new || main.getPartNames(true)[0] != main.tableName()) {
    write(main);
    main.flush();
    return;
  }
  const ShadowSet shadow(path);
  {
    Table twin(literal_name(shadow.path()), lock, Table::Update);
    write(twin);
    twin.flush();
  }
  shadow.publish();
}

void write_model(Table& main, const std::string& column, const Window& window, int64_t first_row,
                 int64_t rows, const std::complex<double>* stokes_i) {
  const bool is_double = main.tableDesc().columnDesc(column).dataType() == casacore::TpDComplex;
  (is_double ? write_as<casacore::DComplex>
             : write_as<casacore::Complex>)(main, column, window.setup, &window.rows.at(first_row),
                                            rows, stokes_i);
}

}  // namespace feedhorn::ms
