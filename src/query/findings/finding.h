/* One incident: its cause, what followed from it, and where the evidence is. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/span.h"
#include "common/profile/wait.h"

typedef enum FindingKind {
    FINDING_CPU,        /* `before` and `during` are cores */
    FINDING_WAITING,    /* waiting threads */
    FINDING_THROTTLED,  /* percent of the quota's periods */
    FINDING_CONTENTION, /* the cores that were taken, or else the threads that waited for a CPU */
    FINDING_MEMORY,     /* bytes, percent of the time under pressure, or OOM kills */
    FINDING_CHURN,      /* new processes a second */
} FindingKind;

typedef enum Shape {
    SHAPE_SPIKE,    /* it came and went */
    SHAPE_STEP,     /* it came, and lasts to the span's end */
    SHAPE_DRIFT,    /* it grew steadily; `during` is the level that it reached */
    SHAPE_ENDING,   /* it was there at the span's start; `before` is the level after it */
    SHAPE_CONSTANT, /* it fills the span, and `before` is NAN */
} Shape;

/* The question whose answer shows a finding. */
typedef enum EvidenceKind {
    EVIDENCE_FUNCTIONS, /* on a CPU or, if the finding has a kind of wait, waiting */
    EVIDENCE_PROGRAMS,  /* of the whole host, whatever was selected */
    EVIDENCE_PARENTS,
    EVIDENCE_CGROUP_RESOURCES,
    EVIDENCE_PROCESS_RESOURCES,
} EvidenceKind;

typedef struct Evidence {
    EvidenceKind kind;
    Span before, during; /* whole seconds; `before` is zeros if there is nothing to compare with */
} Evidence;

/* A text that does not apply is "", and none is NULL. All are clean text (see text.h). */
typedef struct Finding {
    FindingKind kind;
    Shape shape;
    Span span;            /* from the first occurrence to the last */
    SpanList occurrences; /* there is at least one */
    uint64_t period_ns;   /* if they keep a schedule; or 0 */
    double before, during;
    const char *unit; /* of those two */

    /* These are the cause's. In contention that is the neighbour, if one is known. */
    const char *host, *cgroup, *program, *parent;
    const char *function, *file, *caller;
    uint32_t line;
    WaitKind wait;
    const char *on;
    const char *build_id; /* of a build that came with the change */

    const char *victim, *victim_cgroup; /* the program that waited longest for a CPU */

    Buffer summary; /* whole sentences, without the time */
    Evidence evidence;
} Finding;

/* As JSON spells them. */
static inline const char *finding_kind_name(FindingKind kind)
{
    return (const char *[]){"cpu", "waiting", "throttled", "contention", "memory", "churn"}[kind];
}

static inline const char *shape_name(Shape shape)
{
    return (const char *[]){"spike", "step", "drift", "ending", "constant"}[shape];
}
