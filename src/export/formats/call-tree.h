/*
 * Stacks as paths of names, with shared beginnings stored once. Addresses fall away, and inlined
 * functions become calls. Several profiles may go into one tree. All zeros is an empty one.
 */
#pragma once

#include "common/profile/frames.h"
#include "common/profile/profile.h"

#define CALL_TREE_ROOT UINT32_MAX /* the parent of the outermost nodes */

typedef enum FunctionKind {
    FUNCTION_USER,
    FUNCTION_INLINED,
    FUNCTION_KERNEL,
    FUNCTION_JIT, /* or a script's */
    FUNCTION_UNNAMED,
    FUNCTION_PROGRAM,   /* not a function: the program that a path starts with */
    FUNCTION_TRUNCATED, /* not a function: NAME_TRUNCATED */
    FUNCTION_THINNED,   /* not a function: NAME_THINNED */
    FUNCTION_WAIT,      /* not a function: the kind of a wait, which follows its own frame */
    FUNCTION_TARGET,    /* not a function: what it was on, which follows that */
} FunctionKind;

typedef struct TreeFunction {
    StringId name;
    StringId module; /* a path; under TREE_BY_SOURCE, the first few file names, with commas */
    StringId build;  /* under TREE_BY_MODULE, the module's build ID */
    FunctionKind kind;
    StringId script; /* the file of a script's function; under TREE_BY_SOURCE, its last part */
    uint32_t match;  /* what the tree's FunctionMatcher says of it, or 0 */
} TreeFunction;

/* A place in a function: where it ran, or from where it called. */
typedef struct TreeLine {
    uint32_t function;
    StringId file;   /* or 0 */
    uint32_t number; /* or 0 */
} TreeLine;

typedef struct TreeNode {
    uint32_t parent; /* it comes before its children */
    uint32_t function;
    uint32_t line; /* in that function; a position in CallTree.lines */
} TreeNode;

/* What tells the nodes of one function and parent apart. */
typedef enum TreeDetail {
    TREE_FUNCTIONS, /* nothing, so there is one */
    TREE_FILES,
    TREE_LINES,
} TreeDetail;

/* In each, a script's function is known by its `script` too. */
typedef enum TreeIdentity {
    TREE_BY_MODULE, /* a function is known by its name and build ID, or else its module's path */
    TREE_BY_NAME,   /* by its name alone */
    TREE_BY_SOURCE, /* by its name without the compiler's suffixes; programs are left out */
} TreeIdentity;

/* Keeps functions of one name apart where `match` gives them different numbers. */
typedef struct FunctionMatcher {
    int (*begin)(void *context, const Profile *profile); /* before that profile's frames */
    int (*match)(void *context, const Frame *frame);     /* both may return -ENOMEM */
    void *context;
} FunctionMatcher;

typedef struct CallTree {
    TreeIdentity identity;          /* set it before the first profile */
    TreeDetail detail;              /* likewise */
    const FunctionMatcher *matcher; /* likewise, or NULL */
    Strings strings;
    VEC(TreeFunction) functions;
    VEC(TreeLine) lines;
    VEC(TreeNode) nodes;
    Index function_index, line_index, node_index;
} CallTree;

void call_tree_deinit(CallTree *tree);

/* Appends to `leaves` the node at which each entry's path ends. Returns 0 or -ENOMEM. */
int call_tree_add(CallTree *tree, const Profile *profile, U32Vec *leaves);
