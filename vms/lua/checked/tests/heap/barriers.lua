-- Each case stores new objects into an old one by one path of compiled code. It allocates in
-- between, so that the heap is checked before another store can make up for a missed barrier.
local harness = require "harness"
local cases = {}

local function age() for _ = 1, 3 do local _ = {} end end

-- Repeats `store(i)`, and sums what `fetch(i)` finds a few collections later.
local function repeatedly(store, fetch)
  local function loop(n)
    local sum = 0
    for i = 1, n do
      store(i)
      age()
      sum = sum + fetch(i)
    end
    return sum
  end
  harness.warm(loop)
  print(loop(harness.HOT))
end

local function storing_under(t, key)
  repeatedly(function(i) t[key()] = { i } end, function() return t[key()][1] end)
end

function cases.a_field()
  local t = { x = {} }
  repeatedly(function(i) t.x = { i } end, function() return t.x[1] end)
end

function cases.a_vacant_field()
  local t = { x = {} }
  repeatedly(function(i) t.x = nil t.x = { i } end, function() return t.x[1] end)
end

function cases.a_global()
  repeatedly(function(i) held = { i } end, function() return held[1] end)
end

function cases.an_element()
  local t = { {}, {} }
  repeatedly(function(i) t[i % 2 + 1] = { i } end, function(i) return t[i % 2 + 1][1] end)
end

function cases.an_appended_element()
  local t = {}
  repeatedly(function(i)
    if #t == 8 then t = {} age() end
    t[#t + 1] = { i }
  end, function() return t[#t][1] end)
end

function cases.an_element_that_the_library_appends()
  local t = {}
  repeatedly(function(i)
    if #t == 8 then t = {} age() end
    table.insert(t, { i })
  end, function() return t[#t][1] end)
end

function cases.an_element_that_the_library_inserts()
  local t = { {}, {}, {} }
  repeatedly(function(i)
    table.remove(t)
    table.insert(t, 1, { i })
  end, function() return t[1][1] end)
end

function cases.an_element_that_the_library_moves()
  local t = { {} }
  repeatedly(function(i) table.move({ { i } }, 1, 1, 1, t) end, function() return t[1][1] end)
end

function cases.a_raw_field()
  local t = { x = {} }
  repeatedly(function(i) rawset(t, "x", { i }) end, function() return t.x[1] end)
end

function cases.an_element_of_changing_kind()
  local t = { 0 }
  local makers = {
    function(i) return { i } end,
    function(i) return function() return i end end,
    function(i) return "short" .. i end,
    function(i) return ("long"):rep(20) .. i end,
    function() return coroutine.create(print) end,
    function() return ("text"):gmatch(".") end,
    function(i) return i + 0.5 end,
  }
  repeatedly(function(i) t[1] = makers[i % #makers + 1](i) end, function() return #type(t[1]) end)
end

function cases.an_entry_of_the_hash_part()
  storing_under({}, function() return 0.5 end)
end

function cases.a_field_by_a_computed_name()
  local names = { "x" }
  storing_under({}, function() return names[1] end)
end

function cases.a_value_under_a_new_key()
  local t
  repeatedly(function(i)
    t = { a = 1, b = 2, c = 3 }
    age()
    t.fits = { i }
    age()
    t.grows = { i }
  end, function() return t.fits[1] + t.grows[1] end)
end

function cases.a_new_key()
  local t
  repeatedly(function(i)
    t = {}
    age()
    t[{ i }] = true
  end, function() return next(t)[1] end)
end

function cases.an_entry_behind_newindex()
  local t = { x = {} }
  local proxy = setmetatable({}, { __newindex = t })
  repeatedly(function(i) proxy.x = { i } end, function() return t.x[1] end)
end

function cases.a_table_at_a_site_that_also_meets_userdata()
  local t = { x = {} }
  getmetatable(io.stdout).__newindex = function() end
  repeatedly(function(i)
    for _, receiver in ipairs { io.stdout, t } do receiver.x = { i } end
  end, function() return t.x[1] end)
end

function cases.a_list_in_a_constructor()
  local t
  repeatedly(function(i) t = { i, age(), { i } } end, function() return t[3][1] end)
end

function cases.an_open_list_in_a_constructor()
  local t
  local function several(i) age() return table.unpack({ i, { i } }, 1, 2 + i % 3) end
  repeatedly(function(i) t = { several(i) } end, function() return t[2][1] end)
end

local function cell()
  local held
  return function(i) held = { i } end, function() return held[1] end
end

function cases.the_upvalue_of_a_known_closure()
  repeatedly(cell())
end

function cases.the_upvalue_of_any_closure()
  local cells = { { cell() }, { cell() } }
  repeatedly(function(i) cells[i % 2 + 1][1](i) end, function(i) return cells[i % 2 + 1][2]() end)
end

function cases.the_open_upvalue_of_a_suspended_coroutine()
  repeatedly(coroutine.wrap(function()
    local held
    coroutine.yield(function(i) held = { i } end, function() return held[1] end)
  end)())
end

function cases.an_upvalue_that_a_block_closes()
  local fetch
  repeatedly(function(i)
    do
      local held
      fetch = function() return held[1] end
      age()
      held = { i }
    end
    age()
  end, function() return fetch() end)
end

function cases.an_upvalue_that_a_return_closes()
  local fetch
  repeatedly(function(i)
    local held
    fetch = function() return held[1] end
    age()
    held = { i }
  end, function() return fetch() end)
end

function cases.a_metatable()
  local t
  repeatedly(function(i)
    t = {}
    age()
    setmetatable(t, { i })
  end, function() return getmetatable(t)[1] end)
end

harness.main(cases)
