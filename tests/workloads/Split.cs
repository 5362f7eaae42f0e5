// Spends 60%, 30% and 10% of its time in three methods, each under a caller of its own.
using System;
using System.Runtime.CompilerServices;

static class Split
{
    const int Round = 300000;
    const MethodImplOptions Apart = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    [MethodImpl(Apart)] static int sixty(int n) { int s = 1; for (int i = 0; i < n; i++) s = s * 31 + i; return s; }
    [MethodImpl(Apart)] static int thirty(int n) { int s = 2; for (int i = 0; i < n; i++) s = s * 31 + i; return s; }
    [MethodImpl(Apart)] static int ten(int n) { int s = 3; for (int i = 0; i < n; i++) s = s * 31 + i; return s; }

    [MethodImpl(Apart)] static int callSixty() => sixty(6 * Round) + 1;
    [MethodImpl(Apart)] static int callThirty() => thirty(3 * Round) + 1;
    [MethodImpl(Apart)] static int callTen() => ten(Round) + 1;

    static void work(int seconds)
    {
        while (Environment.CpuUsage.UserTime.TotalSeconds < seconds)
            _ = callSixty() + callThirty() + callTen();
    }

    static void Main(string[] words)
    {
        Console.WriteLine(Environment.ProcessId);
        work(int.Parse(words[0]));
    }
}
