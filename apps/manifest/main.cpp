// Writes the manifest of a plugin library. The build runs it for each plugin.
#include <cstdio>
#include <fstream>

#include "library.hpp"

int main(int argc, char** argv) try {
  using namespace feedhorn::core;
  if (argc != 3) throw std::runtime_error("usage: feedhorn-manifest LIBRARY MANIFEST");
  const std::string text = to_text(manifest_of(load_library(argv[1]), argv[1]), 2);
  if (!(std::ofstream(argv[2]) << text << '\n' << std::flush)) {
    throw std::runtime_error(std::string("cannot write ") + argv[2]);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "feedhorn-manifest: %s\n", error.what());
  return 1;
}
