"""C++ constant expressions and their values. The conformance suite asks a compiler about each."""

EXPRESSIONS = [
    ("true", "bool", True),
    ("-1", "int32", -1),
    ("- 1", "int32", -1),
    ("010", "int32", 8),
    ("0x1f", "int32", 31),
    ("1'000", "int32", 1000),
    ("3000000000", "int64", 3_000_000_000),
    ("-2147483648", "int64", -(2**31)),
    ("7L", "int64", 7),
    ("1.0", "float64", 1.0),
    ("1e-5", "float64", 1e-5),
    ("1.0f", "float32", 1.0),
    (".5F", "float32", 0.5),
    ("1.0f/3", "float32", 0.33333334),
    ("0.1f + 0.1", "float64", 0.20000000149011612),
    ("(2 << 12) - 1", "int32", 8191),
    ("-7 / 2", "int32", -3),
    ("-7 % 3", "int32", -1),
    ("2 > 1 && !0", "bool", True),
    ("1 ? 2 : 3.0", "float64", 2.0),
    ("static_cast<int64_t>(1)", "int64", 1),
    ("static_cast<int>(-2.9)", "int32", -2),
    ("(float)1", "float32", 1.0),
    ("int64_t{4}", "int64", 4),
    ("double(2)", "float64", 2.0),
    ("INT64_MAX", "int64", 2**63 - 1),
    ("std::numeric_limits<int>::max()", "int32", 2**31 - 1),
    ("-std::numeric_limits<float>::infinity()", "float32", float("-inf")),
    ('"a" "b"', "string", "ab"),
    (r'"\x41\101\t\"\\\u00e9"', "string", 'AA\t"\\é'),
    ('R"x(a)" \\n)x" "!"', "string", 'a)" \\n!'),
    ('std::string("卷积")', "string", "卷积"),
    ("std::string{}", "string", ""),
    ("std::vector<int>{}", "int32[]", []),
    ("std::vector<float>()", "float32[]", []),
    ("std::vector<int>{-1}", "int32[]", [-1]),
    ("std::vector<int>(2, 7)", "int32[]", [7, 7]),
    ("std::vector<int>(2)", "int32[]", [0, 0]),
    ("std::vector<int64_t>({1, 2,})", "int64[]", [1, 2]),
    ("std::vector<double>{1, 2.5}", "float64[]", [1.0, 2.5]),
    ("std::vector<bool>{true, false}", "bool[]", [True, False]),
    ('std::vector<std::string>({"a"})', "string[]", ["a"]),
]

MACROS = r"""
#define NOTE "Allow " "padding"
#define TEXT(x) #x
#define JOIN(a, b) a##b
#define ADD(name, ...) .NewAttr(TEXT(name), "", __VA_ARGS__)
#define VERSIONED(op)                                  \
  REGISTER_OP_VERSION(op) /* why not */                \
      .AddCheckpoint(NOTE, OpVersionDesc() ADD(pad, std::vector<int>{1, WIDTH}));
#define BOTH(op) VERSIONED(op) VERSIONED(JOIN(op, _grad))
#define EACH(apply) apply(crop) apply(tile)
#if defined(WIDE) && WIDE > 1
#define WIDTH 64
#elif defined WIDE
#define WIDTH 32
#else
#define WIDTH 8
#endif
#define REGISTER(op) BOTH(op)
EACH(REGISTER)
#undef WIDTH
#define WIDTH 0
VERSIONED(late)
"""
