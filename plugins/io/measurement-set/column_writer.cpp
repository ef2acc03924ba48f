#include "column_writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model_column.hpp"
#include "naming_the_file.hpp"

namespace feedhorn::ms {

ColumnWriter::ColumnWriter(Host /*host*/, std::string path, const Table& main,
                           const Value& selection, const std::vector<Window>& windows)
    : path_(std::move(path)), column_(selection["column"].text()), windows_(windows) {
  naming_the_file(path_, [&] { check_model_column(main, column_); });
}

void ColumnWriter::put(const fh_raw_rows& request) {
  if (!spool_) spool_ = std::make_unique<Spool>(path_);
  spool_->put(request, std::ssize(windows_.at(request.window).setup.frequencies));
}

void ColumnWriter::commit() {
  if (!spool_) return;
  spool_->expect_room(bytes_to_add());
  try {
    update_column(path_, column_, [&](Table& main) {
      spool_->replay(
          [&](const fh_raw_rows& piece, const std::vector<std::complex<double>>& values) {
            write_model(main, column_, windows_.at(piece.window), piece.first_row, piece.rows,
                        values.data());
          });
    });
  } catch (const std::exception& error) {
    throw Error(fmt::format("cannot write {} in {}: {}", column_, path_, error.what()));
  }
  spool_.reset();
}

uint64_t ColumnWriter::bytes_to_add() const {
  const auto main = open_table(path_);
  if (std::ranges::count(data_columns(*main), column_) != 0) return 0;
  uint64_t bytes = 0;
  for (const auto& [id, rows] : Census(*main).rows_of_description) {
    const Setup setup = read_setup(*main, id);
    bytes +=
        sizeof(std::complex<float>) * rows * setup.frequencies.size() * setup.correlations.size();
  }
  return bytes;
}

}  // namespace feedhorn::ms
