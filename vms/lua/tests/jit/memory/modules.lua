-- C modules use the state's allocator in every way that `realloc` allows.
local harness, native = require "harness", require "native"
local cases = {}

local WORK = "local n = 0 for i = 1, 100000 do n = n + #({ i, tostring(i) })[2] end"

local function work()
  local kept = {}
  for i = 1, 100000 do kept[i % 100 + 1] = { i, "item " .. i } end
  assert(kept[1][2] == "item 100000")
end

function cases.states_share_it_across_threads()
  native.lanes(WORK .. " io.write(n .. '\\n')", work)
end

function cases.a_state_outlives_the_first()
  native.outlive(WORK .. " print(n)")
  work()
end

function cases.old_sizes_are_wrong()
  work()
  print(native.missize())
  work()
end

function cases.a_process_forks_while_a_thread_allocates()
  work()
  print(native.forks(work))
end

local function limit_and_recover(wraps)
  local function fill()
    local list
    while true do list = { list, function() return list end } end
  end
  for _ = 1, 5 do
    local older = {}
    for i = 1, 5000 do older[i] = { i, "older " .. i } end
    work()
    native.limit(3 << 20, wraps)
    for i = 1, 2500 do older[i][3], older[i + 2500] = i, nil end
    print(pcall(fill))
    work()
    print(native.unlimit(), older[2500][2])
  end
end

function cases.a_limit_wraps_it() limit_and_recover(true) end

function cases.a_limit_replaces_it() limit_and_recover(false) end

harness.main(cases)
