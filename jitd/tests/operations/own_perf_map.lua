-- Makes machine code of which the agent is not told, names it in the perf map, and runs it for half a second.
local ffi = require("ffi")
ffi.cdef("void *mmap(void *, size_t, int, int, int, long); int getpid(void);")
local code = ffi.C.mmap(nil, 4096, 7, 0x22, -1, 0)
-- again: dec rdi; jnz again; ret
ffi.copy(code, "\x48\xff\xcf\x75\xfb\xc3")

local path = ("/tmp/perf-%d.map"):format(ffi.C.getpid())
local map = assert(io.open(path, "w"))
map:write(("%x 6 the <own> loop\n"):format(tonumber(ffi.cast("uintptr_t", code))))
map:close()
while os.clock() < 0.5 do
  ffi.cast("void (*)(long)", code)(1e7)
end
os.remove(path)
