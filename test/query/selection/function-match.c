#include "query/selection/function-match.h"

#include "support/unit.h"

typedef struct Case {
    const char *name, *typed;
    bool matches;
} Case;

static void check_cases(const Case *cases, size_t count, bool is_pattern)
{
    for (const Case *next = cases; next < cases + count; next++)
        ck_assert_msg(function_matches((WantedFunction){next->typed, is_pattern}, next->name, "") ==
                          next->matches,
                      "\"%s\" against \"%s\"", next->typed, next->name);
}

START_TEST(a_name_needs_no_parameters_type_or_template_arguments)
{
    static const Case cases[] = {
        {"parse", "parse", true},
        {"parse_all", "parse", false},
        {"parse.constprop.0", "parse", true},
        {"db::scan(int) const [clone .cold]", "db::scan", true},
        {"db::scan(int) const [clone .cold]", "db::scan(int)", true},
        {"db::scan(int) const [clone .cold]", "db::scan(int) const", true},
        {"db::scan(int)", "db::scan(long)", false},
        {"db::scan(int)", "scan", false},
        {"unsigned long db::sum<int, char>(int)", "db::sum<int, char>", true},
        {"unsigned long db::sum<int, char>(int)", "db::sum<int, char>(int)", true},
        {"unsigned long db::sum<int, char>(int)", "unsigned long db::sum<int, char>", true},
        {"unsigned long db::sum<int, char>(int)", "db::sum", true},
        {"unsigned long db::sum<int, char>(int)", "db::sum<long>", false},
        {"std::pair<int, char>* make<int>()", "make", true},
        {"std::pair<int, char>* make<int>()", "std::pair", false},
        {"decltype ({parm#1}->x) get<A>(A*)", "get", true},
        {"std::vector<int, std::allocator<int> >::clear()", "std::vector::clear", true},
        {"(anonymous namespace)::run[abi:cxx11](int)", "run", true},
        {"(anonymous namespace)::run(int)", "(anonymous namespace)::run", true},
        {"run(int)::{lambda()#1}::operator()() const", "run(int)::{lambda()#1}::operator()", true},
        {"run(int)::{lambda()#1}::operator()() const", "run", false},
        {"A::operator()(int)", "A::operator()", true},
        {"A::operator()(int)", "A::operator", false},
        {"A<int>::operator[](int)", "A::operator[]", true},
        {"A<int>::operator->() const", "A::operator->", true},
        {"A::operator<<(int)", "A::operator<", false},
        {"bool operator< <int>(A<int>, A<int>)", "operator<", true},
        {"Out& operator<< <char>(Out&, char)", "operator<<", true},
        {"operator new(unsigned long)", "operator new", true},
        {"operator new(unsigned long)", "new", false},
        {"operator new[](unsigned long)", "operator new", false},
        {"net/http.(*conn).serve", "net/http.(*conn).serve", true},
        {"net/http.(*conn).serve", "net/http.", false},
        {"main.Map[go.shape.int]", "main.Map", true},
        {"<shop::Cart as core::ops::Drop>::drop", "::drop", false},
        {"<shop::Cart<T> as Drop>::drop", "<shop::Cart as Drop>::drop", true},
        {"core::ptr::drop_in_place<shop::Cart>", "core::ptr::drop_in_place", true},
        {"int com.shop.Cart.total(int[])", "com.shop.Cart.total", true},
        {"com.shop.Cart.<init>", "com.shop.Cart.", false},
        {"get size", "size", false},
        {"A::operator+(int)", "A::operator*", false},
    };
    check_cases(cases, ARRAY_LEN(cases), false);
}

START_TEST(a_pattern_has_two_wildcards_and_sees_only_what_it_spells)
{
    static const Case cases[] = {
        {"parse_all", "parse*", true},
        {"parse", "parse*", true},
        {"reparse", "parse*", false},
        {"größe", "gr??e", true},
        {"größe", "gr???e", false},
        {"db::scan(int)", "*::scan", true},
        {"save(Cart const&)", "*Cart*", false},
        {"save(Cart const&)", "save(Cart*", true},
        {"std::string name<int>()", "std::*", false},
        {"A<int>::operator[](int)", "*::operator[]", true},
        {"App\\Shop\\Cart::total", "App\\Shop\\*", true},
        {"net/http.(*conn).serve", "*.serve", true},
        {"<shop::Cart as Drop>::drop", "*Cart as *", true},
    };
    check_cases(cases, ARRAY_LEN(cases), true);
}

START_TEST(any_start_of_a_name_matches_a_star)
{
    const char *name = "a<(b)->c> (anonymous namespace)::operator<<d>[e](f) const::operator g(";
    for (size_t size = 1; size <= strlen(name); size++) {
        AUTO_FREE char *start = strndup(name, size);
        ck_assert(function_matches((WantedFunction){"*", true}, start, ""));
        ck_assert(!function_matches((WantedFunction){"( (", false}, start, ""));
    }
}

UNIT_TESTS(a_name_needs_no_parameters_type_or_template_arguments,
           a_pattern_has_two_wildcards_and_sees_only_what_it_spells,
           any_start_of_a_name_matches_a_star)
