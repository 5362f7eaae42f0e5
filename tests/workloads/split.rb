# Spends its time as 6:3:1 in three methods, and prints what each one took.
# Usage: split.rb SECONDS [forks]

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def heavy(rounds)
  i = 0
  i += 1 while i < 6 * rounds
end

class Ledger
  def medium(rounds)
    i = 0
    i += 1 while i < 3 * rounds
  end
end

module Scale
  def self.light(rounds)
    i = 0
    i += 1 while i < rounds
  end
end

def by_way_of_c(rounds)
  [rounds].sort_by { |n| Scale.light(n) }
end

def serve(taken, ledger, rounds)
  began = cpu_time
  heavy(rounds)
  second = cpu_time
  ledger.medium(rounds)
  third = cpu_time
  by_way_of_c(rounds)
  taken[:light] += cpu_time - third
  taken[:medium] += third - second
  taken[:heavy] += second - began
end

def main(seconds)
  taken = Hash.new(0.0)
  ledger = Ledger.new
  finish = cpu_time + seconds
  serve(taken, ledger, rand(5000..15_000)) while cpu_time < finish
  puts "{#{taken.map { |name, time| "\"#{name}\": #{time}" }.join(', ')}}"
end

$stdout.sync = true
puts 'working'
if ARGV[1] == 'forks'
  10.times { Process.wait(fork { main(ARGV[0].to_f / 10) }) }
else
  main(ARGV[0].to_f)
end
