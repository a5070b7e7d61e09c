//! Describes plans that are fused for a made-up device, since only CUDA fuses.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tracing::Dispatch;
use tracing::subscriber::{NoSubscriber, with_default};
use tracing_subscriber::prelude::*;

use super::plan::{Setting, describe};
use crate::backend::cuda::hardware::HOPPER;
use crate::graph::Effort;
use crate::plan::launches::tests::named;
use crate::plan::launches::{Code, FusedKernel, Fuser, Fusibility, Warps};
use crate::trace::{Format, Options};
use crate::{Device, Fusion, Graph, Kernel, Plan, Target};

crate::kernels! {
    unsafe extern {
        #[host(|_, _| ())]
        safe fn loner(x: &mut [u32]);

        #[host(|_, _| ())]
        safe fn step(x: &mut [u32]);
    }
}

struct RefusesLoner;

impl Fuser for RefusesLoner {
    fn fusibility(&self, kernel: &Kernel) -> Option<Arc<Fusibility>> {
        let refused = Fusibility::refused("it likes to be alone", Some(<_>::default()));
        Some(Arc::new(match kernel.name() {
            "loner" => refused,
            _ => Fusibility {
                horizontal: Ok(()),
                persistent: Ok(Warps::Any),
                cooperates: false,
                effort: Effort::fixed(0),
                ..refused
            },
        }))
    }

    fn load(&self, _: &Graph, _: &FusedKernel) -> Result<Option<Code>, String> {
        Ok(Some(Arc::new(())))
    }
}

/// Task 0 is refused, 1 to 3 are a chain behind it, and 4 and 5 both follow that.
fn plan(fusion: Fusion) -> Plan {
    let mut x = Device::host_with_threads(1).unwrap().zeros(2).unwrap();
    let graph = Graph::record(|| {
        loner(&mut x).block(32).grid(1);
        for range in [0..2, 0..2, 0..2, 0..1, 1..2] {
            step(&mut x[range]).block(32).grid(1);
        }
    });
    let target = Target::native_graph().with_early_launch(1 << 18).with_fusion(HOPPER);
    let mut plan = Plan::for_kernels(Arc::new(graph.unwrap()), &target, &|_| Some(<_>::default()));
    plan.fuse(fusion, &RefusesLoner);
    plan
}

/// What the trace page is told of it.
fn described(plan: &Plan) -> Value {
    // With a single subscriber, the first thread to reach a callsite decides for all threads.
    static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
    LazyLock::force(&SECOND);
    let (layer, trace) = Options::default().timing(false).layer();
    let subscriber = tracing_subscriber::registry().with(layer);
    assert!(with_default(subscriber, || describe(plan, &[], Setting::default())));
    let mut page = Vec::new();
    trace.write(Format::Html, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script").unwrap().0;
    serde_json::from_str::<Value>(data).unwrap()["graphs"][0].take()
}

fn of_tasks(graph: &Value, field: &str) -> Value {
    graph["nodes"].as_array().unwrap().iter().map(|node| node[field].clone()).collect()
}

#[test]
fn a_fused_plan_has_its_groups_stages_and_refusals() {
    let graph = described(&plan(named("chains-and-levels")));
    let persistent = json!({"stages": 3, "blocks": 1, "per_block": 1, "threads": 32});
    let expected = json!({
        "name": "chains-and-levels",
        "groups": [
            {"tasks": 3, "persistent": persistent, "early": true},
            {"tasks": 2, "persistent": null, "early": true},
        ],
        "refusals": ["`loner` is not fused: it likes to be alone"],
    });
    assert_eq!(graph["fusion"], expected);
    assert_eq!(of_tasks(&graph, "group"), json!([null, 0, 0, 0, 1, 1]));
    assert_eq!(of_tasks(&graph, "stage"), json!([null, 0, 1, 2, null, null]));
}

#[test]
fn a_task_is_early_only_if_it_begins_an_early_launch() {
    let [unfused, fused] = [Fusion::OFF, named("chains-and-levels")].map(|it| described(&plan(it)));
    assert_eq!(unfused["fusion"], Value::Null);
    assert_eq!(of_tasks(&unfused, "early"), json!([false, true, true, true, true, true]));
    assert_eq!(of_tasks(&fused, "early"), json!([false, true, false, false, true, true]));
}
