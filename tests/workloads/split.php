<?php
// Spends 60, 30 and 10 percent of its CPU time in three functions: split.php SECONDS
// It prints "ready" first, and at the end what each function really took, as JSON.
namespace Shop;

function cpu_time(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function heavy(int $rounds): int
{
    for ($total = $i = 0; $i < 6 * $rounds; $i++) $total += $i * $i % 7;
    return $total;
}

class Ledger
{
    public function medium(int $rounds): int
    {
        for ($total = $i = 0; $i < 3 * $rounds; $i++) $total += $i * $i % 7;
        return $total;
    }
}

function light(int $rounds): int
{
    for ($total = $i = 0; $i < $rounds; $i++) $total += $i * $i % 7;
    return $total;
}

function by_way_of_c(int $rounds): array
{
    return array_map(fn ($each) => light($each), [$rounds]);
}

function serve(float $seconds): array
{
    $calls = ['heavy' => heavy(...), 'medium' => [new Ledger(), 'medium'], 'light' => 'Shop\by_way_of_c'];
    $taken = array_fill_keys(array_keys($calls), 0.0);
    for ($end = cpu_time() + $seconds; cpu_time() < $end;) {
        $rounds = mt_rand(50000, 150000);
        foreach ($calls as $name => $call) {
            $began = cpu_time();
            $call($rounds);
            $taken[$name] += cpu_time() - $began;
        }
    }
    return $taken;
}

echo "ready\n";
echo json_encode(serve((float) $argv[1])), "\n";
