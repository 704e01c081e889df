package = "twice"
version = "1-1"
source = { url = "." }
build = { type = "builtin", modules = { twice = "twice.c" }, install = { bin = { twice = "command.lua" } } }
