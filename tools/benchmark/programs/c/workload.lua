-- Arithmetic, tables, strings, closures, metatables, coroutines, the compiler and the collector.
local state = 1
local function below(limit)
  state = (state * 1103515245 + 12345) % 2147483648
  return (state >> 8) % limit
end

local function queens(size, row, columns, rising, falling)
  if row == size then return 1 end
  local found = 0
  for column = 0, size - 1 do
    local a, b, c = 1 << column, 1 << (row + column), 1 << (row - column + size)
    if columns & a == 0 and rising & b == 0 and falling & c == 0 then
      found = found + queens(size, row + 1, columns | a, rising | b, falling | c)
    end
  end
  return found
end
print(queens(8, 0, 0, 0, 0))

local inside = 0
for y = -1, 1, 0.04 do
  for x = -2, 0.5, 0.04 do
    local re, im, steps = 0.0, 0.0, 0
    while steps < 60 and re * re + im * im < 4 do
      re, im, steps = re * re - im * im + x, 2 * re * im + y, steps + 1
    end
    inside = inside + steps // 60
  end
end
print(inside)

local words, counts = {}, {}
for i = 1, 6000 do words[i] = string.char(97 + below(9), 97 + below(9), 97 + below(26)):rep(1 + below(2)) end
local text = table.concat(words, " ")
for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
table.sort(words, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
print(words[1], words[#words], select(2, text:gsub("(%a)(%a)%1", "%2")))

local Node = {}
Node.__index = Node
local function tree(depth)
  return setmetatable(depth > 0 and { left = tree(depth - 1), right = tree(depth - 1) } or {}, Node)
end
function Node:size() return self.left and 1 + self.left:size() + self.right:size() or 1 end
for depth = 9, 12 do print(tree(depth):size()) end

local sum = 0
for value in coroutine.wrap(function() for i = 1, 5000 do coroutine.yield(i) end end) do sum = sum + value end
for i = 1, 500 do
  sum = sum + load(("local t = {%d, 2} for i = 1, 3 do t[1] = t[1] * t[2] + i end return t[1]"):format(i))()
end
print(sum)
