/*
 * Puts each episode under the one that explains it. Two must coincide in time, and then what they
 * measure says which way the cause runs: a storm of processes uses CPU time, which makes others
 * wait for a CPU, which makes their clients wait for the network.
 */
#pragma once

#include "query/findings/episode.h"

/* Sets each episode's `cause`, in a list that is in order of their start. */
void causes_link(const SeriesSet *set, EpisodeList *episodes);

/* The position of the first cause behind an episode, which may be its own. */
uint32_t causes_root(const EpisodeList *episodes, uint32_t position);

/* Whether a cgroup is `outer` or lies below it. The machine's, "", holds all. */
bool cgroup_is_within(const char *cgroup, const char *outer);
