use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::chat::ToolChoice;
use crate::prompt::{ToolSearch, cut_to_tokens};

const THINGS: [&str; 10] =
    ["invoice", "ticket", "branch", "window", "recipe", "lamp", "playlist", "contact", "backup", "calendar"];
const DEEDS: [&str; 3] = ["create", "delete", "rename"];

/// 30 tools, which are three quarters of the context.
fn many(unlisted_calls: UnlistedCalls) -> Case {
    let mut case = Case::new();
    for (thing, deed) in THINGS.iter().flat_map(|thing| DEEDS.map(|deed| (thing, deed))) {
        case.add_tool(&format!("{thing}_{deed}"), &format!("Can {deed} one {thing}. It is quick."));
    }
    case.conditions.unlisted_calls = unlisted_calls;
    case
}

fn tool_search(query: &str) -> ToolSearch {
    ToolSearch { query: query.to_owned(), reasoning: String::new(), text: String::new() }
}

impl Sent {
    fn listed_whole(&self) -> Vec<&str> {
        let whole = self.tools.iter().filter(|tool| tool.to_string().contains(" in full"));
        whole.map(|tool| tool["name"].as_str().unwrap()).collect()
    }

    fn history_defines(&self, tool: &str) -> bool {
        json!(self.messages).to_string().contains(&format!("{tool} in full"))
    }

    fn tool_tokens(&self) -> usize {
        json!(self.tools).to_string().len() / 4
    }
}

#[test]
fn tools_that_fit_change_nothing() {
    let (mut case, messages) = (many(UnlistedCalls::Read), [user("Delete the lamp.")]);
    for context in [Some(32_768), None] {
        case.conditions.context = context;
        let sent = case.send(&messages);
        assert_eq!((sent.listed_whole().len(), sent.tools.len(), &sent.messages[..]), (30, 30, &messages[..]));
    }
    case.conditions.max_tool_tokens = Some(3000);
    assert!(case.send(&messages).tool_tokens() <= 3000);
}

#[test]
fn the_best_match_is_whole_and_every_other_tool_is_named_within_the_budget() {
    for unlisted_calls in [UnlistedCalls::Read, UnlistedCalls::Parsed, UnlistedCalls::AsText, UnlistedCalls::Lost] {
        let case = many(unlisted_calls);
        let sent = case.send(&[user("Please start renaming my playlists.")]);
        assert_eq!(sent.listed_whole()[0], "playlist_rename");
        assert!(sent.tool_tokens() <= 2048, "{}", sent.tool_tokens());
        let listed = json!(sent.tools).to_string();
        assert!(case.tools.iter().all(|(spec, _)| listed.contains(&spec.name)));
    }
}

#[test]
fn a_server_that_parses_calls_gets_signatures_with_every_key() {
    let mut case = many(UnlistedCalls::Lost);
    case.conditions.context = Some(16_384);
    let sent = case.send(&[user("Hi")]);
    let parameters = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    assert_eq!(
        sent.tools[1],
        json!({"name": "invoice_create", "description": "Can create one invoice", "parameters": parameters})
    );
    assert_eq!(sent.tools.len(), 31);
}

#[test]
fn where_we_read_the_calls_only_a_few_tools_get_signatures() {
    let mut case = many(UnlistedCalls::Read);
    case.conditions.context = Some(16_384);
    assert_eq!(case.send(&[user("Hi")]).tools.len(), 31);
    for number in 0..30 {
        case.add_tool(&format!("other_{number}"), "Does something else.");
    }
    assert_eq!(case.send(&[user("Hi")]).tools.len(), 1);
}

#[test]
fn where_the_names_do_not_fit_a_search_finds_the_tool() {
    let mut case = many(UnlistedCalls::Read);
    for number in 0..500 {
        case.add_tool(&format!("crm_operation_{number}"), "Does something else.");
    }
    let request = [user("Lösch die Sicherung.")];
    assert!(case.send(&request).tool_tokens() < 200);
    case.conditions.searches = vec![tool_search("delete a backup")];
    assert!(case.send(&request).history_defines("backup_delete"));

    // A server that knows only listed tools must get it in the list.
    case.conditions.unlisted_calls = UnlistedCalls::Lost;
    assert!(case.send(&request).listed_whole().contains(&"backup_delete"));
}

#[test]
fn a_request_in_a_script_without_spaces_finds_a_tool_that_is_described_in_it() {
    let mut case = many(UnlistedCalls::Read);
    case.add_tool("tianqi", "查询城市的天气预报");
    assert_eq!(case.send(&[user("北京明天的天气怎么样")]).listed_whole(), ["tianqi"]);
}

#[test]
fn a_short_word_or_a_path_suggests_no_tool() {
    let mut case = many(UnlistedCalls::Read);
    case.add_tool("note", "Writes in a book.");
    assert_eq!(case.send(&[user("Öffne in Firefox /srv/backup/lamp.txt")]).listed_whole(), [""; 0]);
}

#[test]
fn an_agents_own_tools_and_a_named_one_are_always_whole() {
    let mut case = many(UnlistedCalls::Read);
    for name in ["read_file", "mcp__remote__bash"] {
        case.add_tool(name, "Works.");
    }
    assert_eq!(case.send(&[user("Hi")]).listed_whole(), [""; 0]);
    for name in ["Edit", "run_shell_command"] {
        case.add_tool(name, "Works.");
    }
    case.request.tool_choice = ToolChoice::Named("lamp_create".to_owned());
    assert_eq!(case.send(&[user("Hi")]).listed_whole(), ["read_file", "Edit", "run_shell_command", "lamp_create"]);
}

#[test]
fn a_deferred_tool_is_shown_where_the_clients_search_found_it_and_the_list_stays() {
    let mut case = Case::new();
    case.add_tool("ToolSearch", "Finds tools.");
    case.add_tool("Placeholder", "Never call this.").is_deferred = true;
    let first = case.send(&[user("Make a ticket.")]);
    assert_eq!(first.tools.len(), 1);

    case.add_tool("ticket", "Makes a ticket.").is_deferred = true;
    let found = result("a", "The tool `ticket` is available.");
    let second = case.send(&[user("Make a ticket."), calls(&[("a", "ToolSearch")]), found]);
    assert_eq!((&second.tools, second.messages.len()), (&first.tools, 3));
    assert!(second.history_defines("ticket") && !second.history_defines("Placeholder"));
}

#[test]
fn a_deferred_tool_is_named_where_the_client_has_no_search() {
    let mut case = Case::new();
    case.add_tool("clock", "The time.");
    case.add_tool("ticket", "Makes a ticket.").is_deferred = true;
    let sent = case.send(&[user("Make a ticket.")]);
    assert_eq!(sent.listed_whole(), ["clock"]);
    assert!(sent.tools[0]["description"].as_str().unwrap().contains("ticket"));
}

#[test]
fn a_later_request_brings_its_own_tools_until_the_allowance_is_spent() {
    let mut messages = vec![user("Create an invoice.")];
    for thing in THINGS {
        messages.extend([assistant("Done."), user(&format!("Now the {thing}."))]);
    }
    let sent = many(UnlistedCalls::Read).send(&messages);
    assert!(sent.history_defines("ticket_delete") && !sent.history_defines("calendar_delete"));
}

#[test]
fn a_dense_result_is_cut_sooner_than_prose() {
    assert_eq!(cut_to_tokens("some words", 100), ("some words", 4));
    assert_eq!(cut_to_tokens("some words", 2), ("some w", 2));
    assert_eq!(cut_to_tokens("12€4567", 3), ("12€", 3));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Each step is a new request or not, and the tools of the reply's calls.
    #[test]
    fn each_prompt_of_a_conversation_extends_the_one_before(
        steps in prop::collection::vec((any::<bool>(), prop::collection::vec(0..30_usize, 1..3)), 1..6),
        server in 0..3_usize,
        is_prompted: bool,
        budget in 100..2048_u64,
    ) {
        let mut case = many([UnlistedCalls::Read, UnlistedCalls::Parsed, UnlistedCalls::AsText][server]);
        case.conditions.is_prompted = is_prompted;
        case.conditions.max_tool_tokens = Some(budget);
        let (mut messages, mut prompts) = (vec![user("Create an invoice.")], Vec::new());
        for (step, (asks_anew, picks)) in steps.iter().enumerate() {
            if *asks_anew && step > 0 {
                messages.extend([assistant("Done."), user(&format!("Now the {}.", THINGS[step]))]);
            }
            let names: Vec<String> = picks.iter().map(|pick| case.tools[*pick].0.name.clone()).collect();
            prompts.push(case.send(&messages));
            for (pick, name) in picks.iter().zip(&names) {
                if !prompts.last().unwrap().composed.shortlist.as_ref().unwrap().has_seen(*pick) {
                    case.conditions.searches.push(tool_search(name));
                    prompts.push(case.send(&messages));
                    prop_assert!(prompts.last().unwrap().history_defines(name));
                }
            }
            case.conditions.searches.clear();
            let ids: Vec<String> = (0..names.len()).map(|index| format!("call{step}{index}")).collect();
            messages.push(calls(&ids.iter().zip(&names).map(|(id, name)| (&**id, &**name)).collect::<Vec<_>>()));
            messages.extend(ids.iter().map(|id| result(id, "ok")));
        }
        prompts.push(case.send(&messages));
        let mut new_openings = 0;
        for pair in prompts.windows(2) {
            let (before, mut after) = (&pair[0].messages, pair[1].messages[..pair[0].messages.len()].to_vec());
            // The example with which prompted tools open gives way to another, once, at the first call.
            if is_prompted && before[1..3] != after[1..3] {
                after[1..3].clone_from_slice(&before[1..3]);
                new_openings += 1;
            }
            prop_assert_eq!(&pair[0].tools, &pair[1].tools);
            prop_assert_eq!(before, &after);
        }
        prop_assert_eq!(new_openings, usize::from(is_prompted));
    }
}
