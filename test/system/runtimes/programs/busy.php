<?php
// Spins in a callback from C, and sleeps, by turns.

class Cart
{
    public function total(): void
    {
        array_map(function () {
            $sum = 0;
            for ($i = 0; $i < 1000000; $i++) { $sum += $i & 7; } // spins
        }, [1]);
    }
}

function rest(): void
{
    usleep(5000); // sleeps
}

while (true) {
    (new Cart)->total();
    rest();
}
