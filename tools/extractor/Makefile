# `make -C tools/extractor` rewrites src/target/*/tables from the installed LLVM 22.
LLVM_CONFIG ?= llvm-config-22
BUILD ?= ../../target/extractor
TABLES ?= ../../src/target

CXXFLAGS := -isystem $(shell $(LLVM_CONFIG) --includedir) $(filter-out -I%,$(shell $(LLVM_CONFIG) --cxxflags)) -DNDEBUG -Wall -Wextra -Werror
SOURCES := $(wildcard *.cpp)
ORACLE := oracle/registers.cpp
HEADERS := $(wildcard *.h)

.PHONY: tables lint
tables: $(BUILD)/extractor
	$< $(TABLES)

lint: $(SOURCES:%=%.tidy) $(ORACLE).tidy
	clang-format-22 --dry-run --Werror $(SOURCES) $(ORACLE) $(HEADERS)

%.tidy: %
	clang-tidy-22 --quiet $< -- $(CXXFLAGS)

$(BUILD)/extractor: $(SOURCES:%.cpp=$(BUILD)/%.o)
	$(CXX) $^ $(shell $(LLVM_CONFIG) --ldflags --libs) -o $@

$(BUILD)/%.o: %.cpp $(HEADERS)
	@mkdir -p $(BUILD)
	$(CXX) $(CXXFLAGS) -c $< -o $@

# The tests build this one, in a folder of their own.
$(BUILD)/registers: $(ORACLE)
	@mkdir -p $(BUILD)
	$(CXX) $(CXXFLAGS) $< $(shell $(LLVM_CONFIG) --ldflags --libs) -o $@
