-- Particles bounce in a box. Twice, the program breaks what the JIT has come to rely on.
local Particle = {}
Particle.__index = Particle

function Particle.new(id)
  local x, y = id * 7.5 % 100, id * 3.25 % 100
  return setmetatable({ x = x, y = y, dx = id % 7 - 3.5, dy = id % 5 - 2.5, mass = 1 }, Particle)
end

function gravity(height) return 0.02 end

function Particle:move()
  self.dy = self.dy - gravity(self.y)
  local x, y = self.x + self.dx, self.y + self.dy
  if x < 0 or x > 100 then self.dx = -self.dx else self.x = x end
  if y < 0 or y > 100 then self.dy = -self.dy else self.y = y end
end

function Particle:momentum()
  return self.mass * math.sqrt(self.dx * self.dx + self.dy * self.dy)
end

local function simulate(particles, steps)
  local total = 0.0
  for _ = 1, steps do
    for i = 1, #particles do
      particles[i]:move()
      total = total + particles[i]:momentum()
    end
  end
  return total / steps
end

local particles = {}
for id = 1, 200 do particles[id] = Particle.new(id) end
print(("%.6f"):format(simulate(particles, 10000)))

-- Every mass has been an integer, so a type guard fails: a deopt.
particles[100].mass = 2.5
print(("%.6f"):format(simulate(particles, 10000)))

-- `gravity` was inlined with no check at all, so the code is patched: an invalidation.
function gravity(height) return 0.02 + height / 5000 end
print(("%.6f"):format(simulate(particles, 10000)))
