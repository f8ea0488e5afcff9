// The container that `src/target/table_file.rs` reads: named sections of plain little-endian records.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

/// `value` as a narrower field. A target that outgrows the field stops the extraction.
template <typename Field, typename Value> Field narrow(Value value) {
  const auto field = static_cast<Field>(value);
  if (static_cast<int64_t>(field) != static_cast<int64_t>(value))
    llvm::report_fatal_error("a value does not fit its table field");
  return field;
}

template <typename Record> std::string bytesOf(const std::vector<Record> &records) {
  static_assert(std::has_unique_object_representations_v<Record>, "padding would make the tables irreproducible");
  return {reinterpret_cast<const char *>(records.data()), records.size() * sizeof(Record)};
}

/// Lists laid end to end, each distinct list once.
template <typename Record> struct Pool {
  std::vector<Record> records;
  std::map<std::string, uint32_t> offsets;

  uint32_t add(const std::vector<Record> &list) {
    const auto [entry, fresh] = offsets.try_emplace(bytesOf(list), narrow<uint32_t>(records.size()));
    if (fresh)
      records.insert(records.end(), list.begin(), list.end());
    return entry->second;
  }
};

class TableFile {
public:
  template <typename Record> void add(const std::string &name, const std::vector<Record> &records) {
    sections.emplace_back(name, bytesOf(records));
  }

  /// Names by number, with an open-addressed hash table from name to number.
  void addNames(const std::string &name, const std::vector<std::string> &names) {
    std::vector<char> text;
    std::vector<uint32_t> ends{0};
    std::vector<uint16_t> slots(llvm::NextPowerOf2(names.size() * 2), emptySlot);
    for (size_t number = 0; number < names.size(); ++number) {
      text.insert(text.end(), names[number].begin(), names[number].end());
      ends.push_back(narrow<uint32_t>(text.size()));
      if (names[number].empty())
        continue;
      size_t slot = hash(names[number]) % slots.size();
      while (slots[slot] != emptySlot)
        slot = (slot + 1) % slots.size();
      slots[slot] = narrow<uint16_t>(number);
    }
    add(name + ".text", text);
    add(name + ".ends", ends);
    add(name + ".slots", slots);
  }

  /// A count, then a 32-byte entry (name, offset, length) for each section, then the sections on 8-byte bounds.
  void write(llvm::raw_ostream &out) const {
    std::string directory = bytesOf(std::vector<uint64_t>{sections.size()});
    std::string data;
    const size_t dataStart = 8 + (32 * sections.size());
    for (const auto &[name, bytes] : sections) {
      if (name.size() > 24)
        llvm::report_fatal_error("a section name is too long");
      directory += name + std::string(24 - name.size(), '\0');
      directory += bytesOf(std::vector{narrow<uint32_t>(dataStart + data.size()), narrow<uint32_t>(bytes.size())});
      data += bytes;
      data.resize(llvm::alignTo(data.size(), 8));
    }
    out << directory << data;
  }

private:
  static constexpr uint16_t emptySlot = std::numeric_limits<uint16_t>::max();

  /// FNV-1a.
  static uint32_t hash(llvm::StringRef name) {
    uint32_t state = 0x811c9dc5;
    for (const unsigned char byte : name.bytes())
      state = (state ^ byte) * 0x01000193;
    return state;
  }

  std::vector<std::pair<std::string, std::string>> sections;
};
