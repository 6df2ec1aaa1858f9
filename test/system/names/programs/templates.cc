// Burns time in a member of a class template, with another inlined into it.
extern "C" {
#include "burn.h"
}

namespace db
{
template <typename T> struct Table {
    volatile T sum = 0;

    __attribute__((always_inline)) void add(T value)
    {
        sum = sum % (value | 1) + value;
    }

    __attribute__((noinline)) void scan(int rows)
    {
        for (int row = 0; row < rows; row++)
            add(row);
    }
};
} // namespace db

void burn(double seconds)
{
    db::Table<long> table;
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        table.scan(50000);
}
