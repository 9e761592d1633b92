"""A long history is made to fit: old results first, then whole turns."""

from envoy_flask.providers import AssistantMessage, CallRequest, Exchange, Request, UserMessage
from envoy_flask.providers.messages import ToolOutput
from envoy_flask.providers.window import Fitted, estimate_text_tokens, estimate_tokens, fit


def step(size):
    return AssistantMessage("", (Exchange(CallRequest("c", "look", "{}"), ToolOutput("r" * size)),))


def history(turns, *, text=10, result=10):
    each = [(UserMessage(f"{n} " + "q" * text), step(result)) for n in range(turns)]
    return Request("model", "Be brief.", tuple(message for turn in each for message in turn))


def result_sizes(request):
    return [len(m.exchanges[0].result.text) for m in request.messages if hasattr(m, "exchanges")]


def test_history_that_fits_or_has_no_known_window_is_untouched():
    request = history(3, result=9000)
    assert fit(request, 100_000) == fit(request, None) == Fitted(request)


def test_oldest_results_are_shortened_before_any_turn_is_left_out():
    fitted = fit(history(5, result=7000), 10_000)
    assert (fitted.shortened, fitted.dropped_turns) == (2, 0)
    assert [size == 7000 for size in result_sizes(fitted.request)] == [False] * 2 + [True] * 3


def test_oldest_whole_turns_are_left_out_next():
    request = history(20, text=3500, result=7000)
    fitted = fit(request, 10_000)
    assert fitted.request.messages[0].text.startswith(f"{fitted.dropped_turns} ")
    assert fitted.request.messages[-2:] == request.messages[-2:]
    assert 5000 < estimate_tokens(fitted.request) <= 7500


def test_current_turn_stays_and_keeps_its_last_results_whole():
    request = Request("model", "", (UserMessage("Go"), step(20_000), step(20_000)))
    fitted = fit(request, 4000)
    assert (fitted.shortened, fitted.dropped_turns) == (1, 0)
    assert result_sizes(fitted.request)[1] == 20_000


def test_start_of_a_growing_history_moves_only_now_and_then():
    starts = {fit(history(turns, text=300), 10_000).dropped_turns for turns in range(100, 130)}
    assert 1 < len(starts) <= 6


def test_other_scripts_are_not_undercounted():
    assert estimate_text_tokens("語" * 100) > 2 * estimate_text_tokens("a" * 100)
