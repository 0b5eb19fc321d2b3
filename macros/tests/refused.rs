//! What the macros refuse: each error points at its token, and says what is allowed.

#[test]
fn code_outside_the_subset_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
