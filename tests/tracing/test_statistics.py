"""Answers about tests, regressions and scenarios, against what scipy and statsmodels really print."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.multicomp import pairwise_tukeyhsd

from threadframe._sandbox.worker.display import show
from threadframe._tracing.answer.tracer import Evidence, untraced_numbers


def untraced(answer, *results):
    return untraced_numbers(answer, [Evidence("result", text) for text in results])


@pytest.fixture(scope="module")
def outputs():
    n = np.arange(160)
    t = pd.DataFrame({"spend": 30 + n * 37 % 41, "region": np.array(["서울", "부산", "대구"])[n % 3]})
    t["sales"] = 20 + 2.5 * t.spend + n * 53 % 113 + 11 * (t.region == "서울")
    t["late"] = (n * 7 % 10 < 3 + (t.spend > 50) * 2).astype(int)
    a, b = t.sales[t.region == "서울"], t.sales[t.region == "부산"]
    test, model = stats.ttest_ind(a, b), smf.ols("sales ~ spend + C(region)", data=t).fit()
    return {
        "t": f"{test}\n{test.confidence_interval()}\n{a.mean()} {b.mean()}",
        "ols": str(model.summary()),
        "logit": str(smf.logit("late ~ spend", data=t).fit(disp=0).summary()),
        "anova": show(sm.stats.anova_lm(model, typ=2)),
        "chi": show(stats.chi2_contingency(pd.crosstab(t.region, t.late))),
        "tukey": str(pairwise_tukeyhsd(t.sales, t.region)),
        "r": show(stats.pearsonr(t.spend, t.sales)),
    }


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (
            "t",
            "Seoul averages **211.2** against Busan's 203.4, but a 2-sided test finds no gap at the 5% "
            "level (t(105) = 0.97, *p* = .34; 95% CI [−8.1, 23.6]). The interval includes 0, and the p-value "
            "(0.336) is well above the usual 0.05 threshold. "
            "It is not significant at p < 0.05, nor at α = 0.10.",
        ),
        (
            "t",
            "유의수준 5%에서 차이는 유의하지 않습니다(t = 0.97, 자유도 105, p = 0.3 > 0.05). 95% 신뢰구간은 "
            "-8.1~23.6으로 0을 포함합니다. p값이 0.05보다 크므로 기각할 수 없습니다. "
            "p < 0.05이면 유의하다고 봅니다.",
        ),
        (
            "ols",
            "The model explains a 43% share of variance (R² = 0.43, adjusted R^2 = .42; F(3,156) = 39.5, "
            "p = 4.7 × 10⁻¹⁹, n = 160). The model is 43% of the story.\n"
            "- **spend**: each additional 1 unit adds 2.37 (SE = 0.2, 95% CI 1.93–2.80, p < 0.001)\n"
            "- Seoul: +11.7 (p = 0.07), significant at 10% only\n- coef: 2.45 for Busan, where t is 0.38\n"
            "| Term | Coef | 95% CI | p |\n|---|---|---|---|\n| Intercept | 81.5 | 57.9 to 105.2 | <0.001 |",
        ),
        (
            "ols",
            "광고비가 1 증가할 때 매출은 약 2.4 늘어납니다(95% 신뢰구간 1.93~2.80, p<.001). "
            "결정계수는 0.432로 변동의 43.2%를 설명하며, "
            "서울(p=0.068)은 5% 수준에서는 유의하지 않습니다. 신뢰수준 95% 기준입니다.",
        ),
        (
            "logit",
            "A 1-unit increase in spend adds 0.02 to the log-odds (z = 1.25, p = 0.2; pseudo R² < 0.008).",
        ),
        (
            "anova",
            r"Spend matters, $F(1, 156) = 115.7$, $p = 1.6 \times 10^{-20}$; region does not (p > 0.1).",
        ),
        ("anova", "p = 1.6e-20, 1.57E-20, 2e-20, 1.6×10^-20, 1.6 x 10^(-20), p < 10⁻¹⁹, p < 2e-16"),
        ("chi", "In the 3×2 table, χ²(2) = 0.58, p = 0.75. 카이제곱 χ2 = 0.583, 유의확률 0.747 (기준 0.05)."),
        (
            "tukey",
            "No pair differs with 95% confidence (all p > 0.4); the widest gap is 10.5 (adjusted p = 0.42).",
        ),
        ("t", "p-value: 0.336 (> 0.05)\n\\* p < 0.05, ** p < 0.01, *** p < 0.001"),
        ("r", "r = 0.6 (p-value below 0.001), significant at the 0.01 level."),
    ],
)
def test_a_true_report_raises_no_alarm(outputs, output, answer):
    assert untraced(answer, outputs[output]) == []


@pytest.mark.parametrize(
    ("output", "answer", "expected"),
    [
        ("t", "t(104) = 2.31, p = 0.03, 95% CI [-8.1, 25.6]", ["104", "2.31", "0.03", "25.6"]),
        ("t", "The gap is significant (p < 0.001).", ["0.001"]),
        ("t", "p값이 0.05보다 작아 유의합니다.", ["0.05"]),
        ("t", "At 95% confidence, 95% of orders shipped late.", ["95%"]),
        ("t", "p = 0.05 and Cronbach's α = 0.83, with 73% confidence", ["0.05", "0.83", "73%"]),
        ("t", "The 95% CI is 0.95 to 23.6, or CI: 0.9.", ["0.95", "0.9"]),
        ("ols", "R² = 0.53, p = 0.03, spend: 11.7", ["0.53", "0.03", "11.7"]),
        ("logit", "Spend matters (p < 0.01), p < 0.03.", ["0.01", "0.03"]),
        ("anova", "p = 1.6 × 10⁻²¹, 1.7e-20, p < 1e-30, p > 0.5", ["1.6 × 10⁻²¹", "1.7e-20", "1e-30", "0.5"]),
        ("tukey", "서울이 높습니다(p < 0.05).", ["0.05"]),
    ],
)
def test_a_false_finding_is_still_caught(outputs, output, answer, expected):
    assert untraced(answer, outputs[output]) == expected


@pytest.mark.parametrize(
    "answer",
    [
        "I can test it at p < 0.05, if you like.",
        "A gap is considered significant at p < 0.05.",
        "p < 0.05 means that chance is an unlikely cause.",
        "I will run a t-test (p < 0.05). Significance requires p < 0.01.",
        "p < 0.05를 기준으로 검정하겠습니다. 보통 p값이 0.05 미만이어야 유의합니다.",
    ],
)
def test_a_stated_criterion_needs_no_p_value(answer):
    assert untraced(answer) == untraced(answer, "47719200") == []


def test_a_bound_needs_a_p_value_that_meets_it():
    for answer in ("The gap is significant (p < 0.001).", "차이는 유의합니다(p < 0.001)."):
        assert untraced(answer) == untraced(answer, "47719200", "0") == ["0.001"]
        assert untraced(answer, "1.23e-104") == untraced(answer, "pvalue: 0") == []
        assert untraced_numbers(answer, [Evidence("passage", "The trial found a gap, p < 0.001.")]) == []
    assert untraced("p = 1.2 × 10⁻¹⁰⁴, or 1.2e-104", "1.23e-104") == []
    asked = Evidence("question", "Is p below 0.001?")
    assert untraced_numbers("p < 0.001", [Evidence("result", "0.2"), asked]) == ["0.001"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Assuming ±15%, sales reach 54.9M.", []),
        ("I assumed annual growth of **15%** and a 3% return rate, then a 15% rise again.", []),
        (
            "If prices rise by 5%, 10% or 15%, or in a 20% growth scenario. Suppose a lead time of 14 days.",
            [],
        ),
        ("15% 증가한다고 가정하면 5,488만 원입니다. 단가는 5,000원으로 가정했습니다.", []),
        ("매출 15% 증가, 비용 5% 감소를 가정하면, 가격을 10% 올리면, 20% 감소 시, ±7% 변동 가정", []),
        ("| Scenario | Sales |\n|---|---|\n| Base (0%) | 47.7M |\n| High (+15%) | 54.9M |", []),
        ("A 15% increase would give 54.9M. With 5% growth, sales would differ. Let's say they grow 8%.", []),
        ("**Assumptions:**\n- Growth: 15%\n- Returns: 3% a year\n\nMargin: 32%", ["32%"]),
        ("성장률을 15%로 잡으면, 반품률이 3%라면. 상위 20%는 라면입니다.", ["20%"]),
        ("Sales had a 15% increase, which would be a record. 80% power users.", ["15%", "80%"]),
        ("Assuming 15% growth, sales reach 55,500,000.", ["55,500,000"]),
        ("Sales reach 56M assuming 15% growth and margin rises to 32%.", ["56M", "32%"]),
        ("Assuming the trend holds sales will be 56M.", ["56M"]),
        ("Assuming 15% growth, 30% of stock sells. 15% of orders were late.", ["30%", "15%"]),
        ("Assuming the current 12% return rate holds. Assuming equal variances t = 2.31.", ["12%", "2.31"]),
        ("If you like, I can list the 12% that fell. The margin of error is ±3%.", ["12%", "3%"]),
        ("매출 4,900만 원이 15% 증가한다고 가정하면 5,600만 원입니다.", ["4,900만", "5,600만"]),
        (
            "반품률은 12%이며 성장을 가정하면 다릅니다. 30%는 가정용입니다. 8% 증가한 반면",
            ["12%", "30%", "8%"],
        ),
        ("반품률은 5% 수준입니다. Returns stay at the 10% level. 95%가 늦었습니다.", ["5%", "10%", "95%"]),
        ("Sales rose 10% in each region, significantly. 매출이 1% 늘었습니다.", ["10%", "1%"]),
    ],
)
def test_a_supposition_needs_no_source_but_what_follows_does(answer, expected):
    assert untraced(answer, "47719200", "54877080.0") == expected


def test_settings_are_checked_where_they_must_be_the_users_own():
    said = [Evidence("question", "Always assume some growth")]
    assert untraced_numbers("Assume 15% growth", said, settings_too=True) == ["15%"]
