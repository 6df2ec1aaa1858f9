<?php
// Prices a cart, at an exchange rate that another server knows.

function fetch_rates(): float
{
    return (float) file_get_contents("http://{$_SERVER['RATES']}/");
}

function render_cart(float $rate): string
{
    $rows = [];
    for ($item = 0; $item < 4000; $item++) {
        $rows[] = htmlspecialchars("<item $item>") . number_format($item * $rate, 2);
    }
    return md5(implode("\n", $rows));
}

echo render_cart(fetch_rates());
