# `make -C tools/extractor` rewrites src/target/*/tables from the installed LLVM 22. With `ONLY=riscv` it writes one
# target's. A folder of src/target that has `tables` is named as LLVM names its target, in lower case.
LLVM_CONFIG ?= llvm-config-22
BUILD ?= ../../target/extractor
TABLES ?= ../../src/target
ONLY ?= $(patsubst ../../src/target/%/tables,%,$(wildcard ../../src/target/*/tables))

CXXFLAGS := -isystem $(shell $(LLVM_CONFIG) --includedir) $(filter-out -I%,$(shell $(LLVM_CONFIG) --cxxflags)) -DNDEBUG -Wall -Wextra -Werror
LIBRARIES := $(shell $(LLVM_CONFIG) --ldflags --libs)
SOURCES := main.cpp encoding.cpp oracle/registers.cpp
HEADERS := $(wildcard *.h)

.PHONY: tables lint $(ONLY)
tables: $(ONLY)

$(ONLY): %: $(BUILD)/main
	$< $$($(LLVM_CONFIG) --targets-built | tr ' ' '\n' | grep -ix $@) > $(BUILD)/$@.bin
	install -D -m 644 $(BUILD)/$@.bin $(TABLES)/$@/tables/main.bin

x86: $(TABLES)/x86/tables/encoding.bin
$(TABLES)/x86/tables/encoding.bin: $(BUILD)/encoding
	$< > $(BUILD)/encoding.bin
	install -D -m 644 $(BUILD)/encoding.bin $@

lint: $(SOURCES:%=%.tidy)
	clang-format-22 --dry-run --Werror $(SOURCES) $(HEADERS)

%.tidy: %
	clang-tidy-22 --quiet $< -- $(CXXFLAGS)

$(BUILD)/%: %.cpp $(HEADERS)
	@mkdir -p $(BUILD)
	$(CXX) $(CXXFLAGS) $< $(LIBRARIES) -o $@

# The tests build this one, in a folder of their own.
$(BUILD)/registers: oracle/registers.cpp
	@mkdir -p $(BUILD)
	$(CXX) $(CXXFLAGS) $< $(LIBRARIES) -o $@
