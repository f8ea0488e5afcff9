// The container that `src/target/table_file.rs` reads: named sections of plain little-endian records.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Endian.h"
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

template <typename Record> std::vector<Record> recordsOf(const std::string &bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char *>(records.data()));
  return records;
}

using Words = std::vector<uint16_t>;

/// Lists by small keys, as words: how many keys there are, where the list of each starts or zero, and then each
/// distinct list after its length.
struct Lists {
  std::map<size_t, Words> byKey;

  Words words() const {
    const size_t count = byKey.empty() ? 0 : byKey.rbegin()->first + 1;
    Words all(count + 1);
    all[0] = narrow<uint16_t>(count);
    std::map<std::string, uint16_t> starts;
    for (const auto &[key, list] : byKey) {
      const auto [entry, fresh] = starts.try_emplace(bytesOf(list), narrow<uint16_t>(all.size()));
      all[key + 1] = entry->second;
      if (fresh) {
        all.push_back(narrow<uint16_t>(list.size()));
        all.insert(all.end(), list.begin(), list.end());
      }
    }
    return all;
  }

  static Lists of(const Words &all) {
    Lists lists;
    for (size_t key = 0; !all.empty() && key < all[0]; ++key)
      if (const size_t start = all[key + 1]; start != 0)
        lists.byKey[key] = Words(&all[start] + 1, &all[start] + 1 + all[start]);
    return lists;
  }
};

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

  /// A header, then a 32-byte entry (name, offset, length) for each section, then the sections on 8-byte bounds. The
  /// header has a magic word, the format's number, the length of `label`, a checksum of all that follows it, the label,
  /// and how many sections there are.
  void write(llvm::raw_ostream &out, std::string label) const {
    label.resize(llvm::alignTo(label.size(), 8), '\n');
    std::string directory = label + bytesOf(std::vector<uint64_t>{sections.size()});
    std::string data;
    const size_t dataStart = 24 + directory.size() + (32 * sections.size());
    for (const auto &[name, bytes] : sections) {
      if (name.size() > 24)
        llvm::report_fatal_error("a section name is too long");
      directory += name + std::string(24 - name.size(), '\0');
      directory += bytesOf(std::vector{narrow<uint32_t>(dataStart + data.size()), narrow<uint32_t>(bytes.size())});
      data += bytes;
      data.resize(llvm::alignTo(data.size(), 8));
    }
    const std::string body = directory + data;
    out << "RACTABLE" << bytesOf(std::vector{format, narrow<uint32_t>(label.size())})
        << bytesOf(std::vector{checksum(body)}) << body;
  }

  std::vector<std::pair<std::string, std::string>> sections;

private:
  /// Raise it, here and in `table_file.rs`, when a record changes.
  static constexpr uint32_t format = 1;
  static constexpr uint16_t emptySlot = std::numeric_limits<uint16_t>::max();

  /// FNV-1a.
  static uint32_t hash(llvm::StringRef name) {
    uint32_t state = 0x811c9dc5;
    for (const unsigned char byte : name.bytes())
      state = (state ^ byte) * 0x01000193;
    return state;
  }

  static uint64_t checksum(const std::string &bytes) {
    uint64_t state = bytes.size();
    for (size_t at = 0; at < bytes.size(); at += 8)
      state = llvm::rotl((state ^ llvm::support::endian::read64le(&bytes[at])) * 0x9e3779b97f4a7c15, 29);
    return state;
  }
};
