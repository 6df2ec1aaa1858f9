<?php
// Runs before each request to DokuWiki. It gives that a folder of its own, and may start Excimer.

define('DOKU_CONF', $_SERVER['WIKI'] . '/');

if (extension_loaded('excimer')) {
    $profiler = new ExcimerProfiler;
    $profiler->setEventType(EXCIMER_CPU);
    $profiler->setPeriod(0.004);
    $profiler->setFlushCallback(function (ExcimerLog $log) {
        file_put_contents(DOKU_CONF . 'excimer', $log->formatCollapsed(), FILE_APPEND);
    }, PHP_INT_MAX);
    $profiler->start();
}
