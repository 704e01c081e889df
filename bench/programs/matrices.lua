-- Matrix products, and a stencil that spreads heat.
local function matrix(n, cell)
  local rows = {}
  for i = 1, n do
    local row = {}
    for j = 1, n do row[j] = cell(i, j) end
    rows[i] = row
  end
  return rows
end

local function product(a, b)
  return matrix(#a, function(i, j)
    local sum, row = 0.0, a[i]
    for k = 1, #row do sum = sum + row[k] * b[k][j] end
    return sum
  end)
end

local n = 250
local a = matrix(n, function(i, j) return math.sin(i + 2 * j) end)
local grid, other = product(product(a, a), a), a
for _ = 1, 200 do
  for i = 2, n - 1 do
    local above, row, below, out = grid[i - 1], grid[i], grid[i + 1], other[i]
    for j = 2, n - 1 do out[j] = (above[j] + below[j] + row[j - 1] + row[j + 1]) / 4 end
  end
  grid, other = other, grid
end
print(("%.6f"):format(grid[7][9]))
