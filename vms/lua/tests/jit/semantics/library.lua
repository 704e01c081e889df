-- Each library function gets hot on usual arguments, and then meets the edges.
local harness = require "harness"
local cases = {}

local LONG = ("0123456789"):rep(5)
local MAX, MIN = math.maxinteger, math.mininteger

local function show(value, depth)
  if type(value) == "table" and depth < 2 then
    local entries = {}
    for key, entry in next, value do
      entries[#entries + 1] = show(key, 2) .. "=" .. show(entry, depth + 1)
    end
    table.sort(entries)
    return "{" .. table.concat(entries, ",") .. " #" .. rawlen(value) .. "}"
  end
  if value ~= value then return "nan" end
  local ok, literal = pcall(string.format, "%q", value)
  return ok and literal or type(value)
end

local function report(body, ...)
  local shown = table.pack(...)
  for index = 1, shown.n do shown[index] = show(shown[index], 0) end
  print(body, table.concat(shown, " "))
end

local function compile(body) return assert(load("local a, b, c = ... " .. body, "=edge")) end

local function heat(functions, usual)
  for _ = 1, 2 do
    for _, f in ipairs(functions) do
      for _ = 1, harness.CALLS_TO_COMPILE // 2 do pcall(f, table.unpack(usual())) end
    end
    harness.settle()
  end
end

-- `rows()` makes lists of arguments, which a body may change. The first are the usual ones, unless
-- `usual()` makes those. The second pass meets what the first pass's exits have led to.
local function exercise(bodies, rows, usual)
  local functions = {}
  for index, body in ipairs(bodies) do functions[index] = compile(body) end
  local first = rows()[1]
  for _ = 1, 2 do
    heat(functions, usual or function() return first end)
    for index, f in ipairs(functions) do
      for _, row in ipairs(rows()) do
        report(bodies[index], pcall(f, table.unpack(row, 1, row.n or 3)))
        report("", table.unpack(row, 1, 3))
      end
    end
  end
end

-- Each call as a tail call, for one result, for several, for all, and inlined as a tail call.
local function in_every_position(calls)
  local bodies = {}
  for _, call in ipairs(calls) do
    for _, form in ipairs {
      "return CALL", "return (CALL)", "local x, y, z = CALL return x, y, z", "return { CALL }",
      "local function f(a, b, c) return CALL end local x, y = f(a, b, c) return x, y",
    } do
      bodies[#bodies + 1] = form:gsub("CALL", function() return call end)
    end
  end
  return bodies
end

local function positions(first, last)
  return function()
    local rows = { { "hello", first, last }, { 12345, 2, 3 }, { "hello", "2", 3.0 }, { "hello", 1.5 }, {} }
    for _, subject in ipairs { "hel\0\255", "", LONG } do
      for _, i in ipairs { 0, 1, 5, 6, -1, -5, -6, MAX, MIN } do
        for _, j in ipairs { i, 0, 2, 45, -2, MAX, MIN } do rows[#rows + 1] = { subject, i, j } end
      end
    end
    return rows
  end
end

function cases.bytes()
  exercise(in_every_position { "a:byte()", "string.byte(a, b)", "a:byte(b, c)", "a:len()" }, positions(2, 3))
end

function cases.characters()
  exercise({ "return a:sub(b, b)", "return a:sub(b, c)", "return a:sub(b, c) == 'e'" }, positions(2, 2))
  exercise(in_every_position { "string.char(a)" }, function()
    return { { 65 }, { 0 }, { 255 }, { 256 }, { -1 }, { 66.0 }, { "67" }, {} }
  end)
end

function cases.substrings()
  local bodies = in_every_position { "a:sub(b, c)", "string.sub(a, b)" }
  table.move({
    "return a:sub(b, c) == 'he'", "return a:sub(b, c) ~= 'ell'", "return a:sub(b, c) == ''",
    "local s = a:sub(b, c) return s == 'ell', s",
  }, 1, 4, #bodies + 1, bodies)
  exercise(bodies, positions(2, 4))
end

local function subjects()
  local rows = { { "key = 12.5", 1, "=" }, { 12.5, 1, 2 }, { "a", 1.5, "" }, { "a", nil, "" }, {} }
  for _, subject in ipairs { "", "  a-b]^ \v", "x=-1e+5;y=", "caf\xc3\xa9 \0 $", "aaab(c)", ("a"):rep(60) .. "b", LONG } do
    for _, start in ipairs { 1, 0, 3, -2, #subject + 1, #subject + 2, MAX, MIN } do
      rows[#rows + 1] = { subject, start, start == 3 and "b" or "" }
    end
  end
  return rows
end

function cases.searches()
  exercise(in_every_position {
    "a:find('%d+')", "a:find('(%a+) ?=()', b)", "a:match('%S+', b)", "a:match('(%w+)%s*=%s*(.*)')",
    "a:find(c, b, true)", "a:find('ab', b)",
  }, subjects)
end

function cases.patterns()
  local bodies = {}
  for index, pattern in ipairs {
    "", "^", "$", "^$", "a$b", "^^", ".", "a-b", "a*ab", "a?a?aab", "^%s*(.-)%s*$", "()(a(a)(.))",
    "^%-?[%d%.]+[eE]?[%+%-]?%d*", "[]^]+", "[^]]+", "[a-]+", "[%a-z]+", "[a-%%]", "[^%s=]+", "%z",
    "[\128-\255]+", "%A%L", "%c", "%p+", "%g+", "%u", "%x+", "%W%D", "%$", "(*)", "%b()", "%f[%w].",
    "(a)%1", "(.)(.)(.)(.)(.)", "(", ")", "[a", "[^", "%", "[%",
    "a", "ab", "]", "(a)b", "9%d", "\0 ", "%S+%s",
  } do
    bodies[index] = ("local i, j, x, y, z = a:find(%q, b) return i, j, x, y, z, (a:match(%q))"):format(pattern, pattern)
  end
  exercise(bodies, subjects)
end

function cases.patterns_that_vary()
  local function rows()
    local all = {}
    for _, pattern in ipairs {
      "%a+", "^%s*", "()", "(%w+) = (%S+)", "a-", "%b()", "%f[%w]%w", "(a)%1", ("(.)"):rep(9), ("(.?)"):rep(10), "[a", "%", "b$",
    } do
      for _, subject in ipairs { "key = 12.5", "", "aaab(c(d))", LONG } do all[#all + 1] = { subject, pattern, 2 } end
    end
    return all
  end
  local all, turn = rows(), 0
  exercise({
    "return a:find(b, c)", "return a:match(b)", "return a:gsub(b, '<%0%1>')", "return a:gsub(b, string.upper, c)",
    "return a:gsub(b, { key = 1, a = false })", "local n = '' for x, y in a:gmatch(b, c) do n = n .. x .. (y or ',') end return n",
  }, rows, function()
    turn = turn + 1
    return all[turn % #all + 1]
  end)
end

local function values()
  local named = setmetatable({}, { __tostring = function() return "named" end, __concat = function() return "joined" end })
  local rows = { { "a", "b" }, { LONG, LONG:sub(1, 20) .. LONG:sub(21) }, { "", LONG }, { "a\0b", "a\0c" }, { 1, 1.0 } }
  for _, value in ipairs { 0, -12, MIN, 2.0, -0.0, 0.1, 1e100, math.huge, true, false, "", "a", LONG:sub(2, 41), named } do
    table.move({ { value, "b" }, { "a", value } }, 1, 2, #rows + 1, rows)
  end
  rows[#rows + 1] = {}
  return rows
end

function cases.concatenation_and_order()
  exercise({
    "return a .. b", "return a .. 1 .. b .. 2.5", "return a" .. (" .. b"):rep(40), "return tostring(a)",
    "return a < b, a <= b", "return a > 'a'", "return rawequal(a, b)", "return ({ ab = 1 })[a .. b]",
  }, values)
  exercise({ "return (tostring(a))", "return tonumber(a)" }, values, function() return { 1 } end)
  exercise({ "return tonumber(a)", "return tonumber(a, b)" }, function()
    return { { "12" }, { " 0x10 ", 10 }, { "1e2" }, { "1\0" }, { "" }, { "ten", 36 }, { LONG }, { 2.5 }, { true }, {} }
  end)
end

function cases.formats()
  local bodies = { "return ('%s'):rep(2):format(a, b)" }
  for _, format in ipairs {
    "%d", "%5d|%s", "%-5i|", "%05d", "%x%%", "%04X", "%c", "%s %s", "%-8s|%8s", "%.2s", "%g", "%.14g", "%.3f", "%9.0f", "%e", "%q", "%", "%100d",
  } do
    bodies[#bodies + 1] = ("return (%q):format(a, b)"):format(format)
  end
  exercise(bodies, values, function() return { 65, 2 } end)
end

function cases.joining()
  exercise({
    "return table.concat({ a, b })", "return table.concat({ a, b, a }, b)", "return table.concat({ a, b }, ', ', 2, 3)",
    "return string.rep(a, 3)", "return string.rep(a, 0)", "return string.rep(a, 2, b)",
  }, values)
end

function cases.types()
  local function rows()
    return {
      { 1 }, { 1.5 }, { "s" }, { LONG }, { true }, { false }, {}, { {} }, { print }, { show }, { io.stdout },
      { coroutine.create(print) }, { ("s"):gmatch "." }, { debug.upvalueid(show, 1) }, { n = 0 },
    }
  end
  local bodies = {
    "return type(a)", "return type(...)", "return type({}), type(function() end)", "return math.type(a)",
    "local t = type(a) return t == 'number', t", "return math.type(a) == 'float'",
    "if type(a) == 'string' then return #a end", "return type(a) ~= 'number' or a + 1",
    "return type(a) == 'function'", "return type(a) == 'userdata'", "return type(a) == 'other'",
  }
  exercise(bodies, rows)
  local all, turn = rows(), 0
  exercise(bodies, rows, function()
    turn = turn + 1
    return all[turn % #all + 1]
  end)
end

function cases.elementary_functions()
  local bodies = {
    "return math.atan(a, b)", "return math.log(a, b)", "return math.ult(a, b)", "return math.min(a, b, a, 3)",
    "return math.sin(1), math.log(8), math.atan(2), math.acos(2)",
  }
  for name in ("sin cos tan asin acos atan exp log deg rad"):gmatch "%S+" do
    bodies[#bodies + 1] = "return math." .. name .. "(a)"
  end
  local function rows()
    return { { 1, 2 }, { 0.5, 10 }, { -0.0, -1 }, { 1000, 10.0 }, { 27, 3 }, { -1, 0 }, { 1 / 0, 2 }, { "1", "2" }, { 1 }, {} }
  end
  exercise(bodies, rows)
  exercise(bodies, rows, function() return { 0.5, 2.0 } end)
end

local function appended(count)
  local list = {}
  for index = 1, count do list[#list + 1] = index * 10 end
  return list
end

local function tables()
  local proxy = {
    __index = function(_, key) return key == 1 and "inherited" or nil end,
    __newindex = function(table, key, value) rawset(table, key, { value }) end,
  }
  local rows = { { appended(5), 2, 3 }, { "text", 1, 1 }, { nil, 1, 1 }, { appended(5), 1, nil } }
  for _, key in ipairs { 0, 1, 3, 5, 6, 7, -1, MAX, 2.0, 2.5, 0 / 0, "name", "other" } do
    for _, table in ipairs {
      {}, { [0] = 0 }, appended(4), appended(5), { 1, nil, 3, nil, 5, name = 1 },
      setmetatable(appended(5), {}), setmetatable({}, proxy),
      setmetatable(appended(5), { __len = function() return 2 end, __metatable = "hidden" }),
      setmetatable({ 1 }, { __pairs = function() return ipairs { "a", "b" } end }),
    } do
      rows[#rows + 1] = { table, key, 4 }
    end
  end
  return rows
end

local function a_list() return { appended(5), 2, 3 } end

function cases.raw_access()
  exercise({
    "return rawget(a, b)", "return rawset(a, b, c)", "return rawlen(a)", "return getmetatable(a) == nil",
    "return (getmetatable(setmetatable({}, a)))", "return rawget({ 7, name = 8 }, b)",
    "local t = setmetatable({ name = c }, { __metatable = c }) return rawget(t, 'name'), getmetatable(t)",
  }, tables, a_list)
end

function cases.hashed_keys()
  local objects = { print, show, io.stdout, cases, coroutine.create(print), true }
  local keys = { 970, 0, -97, 1 << 40, MAX, MIN, 194.0, 2.5, -0.0, 2.0 ^ 63, 1, table.unpack(objects) }
  local function sparse()
    local table = {}
    for index, key in ipairs(keys) do table[key] = index end
    table[1 << 40] = nil
    return table
  end
  local function rows()
    local all = { { sparse(), 5 }, { sparse(), {} }, { sparse(), 0 / 0 }, { {}, 970 }, { {}, cases } }
    for _, key in ipairs(keys) do all[#all + 1] = { sparse(), key, "new" } end
    return all
  end
  for _, key in ipairs { 970, 194.0, cases } do
    local usual = { sparse(), key, 1 }
    exercise({ "return a[b]", "a[b] = c return a[b]" }, rows, function() return usual end)
  end
end

function cases.computed_keys()
  local bodies = { "return a[b]", "a[b] = c", "a[b] = nil", "a[#a + 1] = c a[#a + 1] = c return #a" }
  exercise(bodies, tables, a_list)
  exercise(bodies, tables, function() return { { name = 1 }, "name", 2 } end)
end

function cases.sequences()
  exercise({
    "table.insert(a, c)", "table.insert(a, b, c)", "return table.insert(a, b, c, c)", "return table.remove(a)",
    "return (table.remove(a, b))", "return table.move(a, b, c, 1)", "return table.move(a, 1, c, b)",
    "return table.move(a, 1, 2, b, { 1, 2, 3 })",
  }, tables, a_list)
end

function cases.unpacking()
  exercise(in_every_position { "table.unpack(a)", "table.unpack(a, b, c)" }, tables, a_list)
end

function cases.traversals()
  local function count(loop, statement)
    return "local n = 0 for k, v in " .. loop .. " do n = n + #(k .. v) " .. statement .. " end return n"
  end
  exercise({
    count("pairs(a)", ""), count("ipairs(a)", ""), count("next, a", "a[k] = nil"), count("next, a, b", ""),
    count("pairs(a)", "for _ in pairs(a) do n = n + 1 end"), "local k, v = next(a, b) return k, v",
    "return next(a) == nil", "return select('#', pairs(a)), select('#', ipairs(a))",
  }, tables, a_list)
end

function cases.a_traversal_clears_its_keys_while_the_collector_runs()
  local f = compile "local n = 0 for k, v in pairs(a) do a[k], n = nil, n + v if b then collectgarbage() end end return n"
  local function keyed()
    local table = { [true] = 1, [false] = 2, [0.5] = 3, [0] = 4, [LONG] = 5 }
    for index = 1, 5 do table[{}] = index end
    return { table }
  end
  heat({ f }, keyed)
  for _ = 1, 20 do print(f(keyed()[1], true)) end
end

function cases.varargs()
  local function rows()
    local rows = { { 2, "x", "y" }, { n = 0 }, { n = 1 }, { "#", n = 5 }, { 1, 2, n = 300 } }
    for _, selector in ipairs { 0, 1, 3, 4, 5, -1, -3, -4, MAX, MIN, 2.0, "2" } do
      rows[#rows + 1] = { selector, "x", "y" }
    end
    return rows
  end
  local bodies = {
    "return ...", "return select('#', ...)", "return (select(a, ...))", "local x, y = select(a, ...) return x, y",
    "return select(2, ...)", "return select(-1, ...)", "return (select(...))", "return { ... }",
    "return { 0, n = 1, ... }", "return { select(a, b, c) }", "return #{ 0, ... }",
    "local function f(x, y, ...) return y, x, ... end return f(...)",
  }
  exercise(bodies, rows)
  local turn = 0
  exercise(bodies, rows, function()
    turn = turn + 1
    return turn % 2 == 0 and { 1, 2 } or { 2, 3, 4 }
  end)
end

local function replace(body, change)
  local f = compile(body)
  for _ = 1, 2 do heat({ f }, function() return { "text" } end) end
  harness.mark()
  change()
  report(body, f "text")
end

function cases.a_method_is_replaced()
  replace("return a:sub(1, 2) == 'te'", function() string.sub = string.rep end)
end

function cases.the_conversion_of_strings_is_replaced()
  replace("return tostring(a)", function() getmetatable("").__tostring = string.upper end)
end

function cases.new_strings_are_collected()
  local f = compile [[
    local peak = 0
    for i = 1, a do
      local s = (b .. i):sub(2) .. tostring(i):match "%d+"
      if i == a then peak = collectgarbage "count" end
    end
    return peak < 2000]]
  heat({ f }, function() return { 2, LONG } end)
  print(f(5000, LONG:rep(100)))
end

harness.main(cases)
