// It instantiates the library's compiler of regular expressions.
#include <regex>

std::regex compile(const char *pattern) { return std::regex(pattern); }
