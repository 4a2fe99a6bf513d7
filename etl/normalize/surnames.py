"""Lists of surnames that are so common that they are weak evidence of identity, even if rare in a small dump.

They are spelt as `parse_name` returns them.
"""

_EAST_ASIAN = """
wang li zhang liu chen yang huang zhao wu zhou xu sun ma zhu hu guo he gao lin luo zheng liang xie song tang han feng
deng cao peng zeng xiao tian dong yuan pan yu jiang cai jia ding wei xue ye yan du dai xia zhong fan fang shi yao tan
liao zou xiong jin lu lv hao kong bai cui kang mao qiu qin gu hou shao meng long wan duan lei qian yin yi chang qiao lai
gong wen shen su ren cheng fu tao qi zhan ji niu hong ni chu mo qu xing zhuang yue geng bao wong chan cheung leung lau
lam ng ho chow tsai hsu liu lo hsieh kuo chiu tseng chou chiang lim kim lee park choi jung jeong cho yoon jang oh seo
shin kwon hwang ahn yoo chung nguyen tran le pham sato suzuki takahashi tanaka watanabe ito yamamoto nakamura kobayashi
kato yoshida yamada
"""
_OTHER = """
smith johnson williams brown jones miller davis wilson anderson taylor thomas moore martin jackson thompson white harris
clark lewis robinson walker young allen king wright scott hill green adams baker nelson campbell mitchell roberts evans
garcia rodriguez martinez hernandez lopez gonzalez perez sanchez fernandez gomez silva santos oliveira souza pereira
costa muller schmidt schneider fischer weber meyer wagner rossi ivanov cohen singh kumar sharma gupta patel das shah
jain khan ali ahmed ahmad
"""
_FREQUENT = """
turner phillips parker collins edwards stewart morris murphy cook rogers morgan cooper peterson reed bailey bell kelly
howard ward cox richardson wood watson brooks bennett gray james hughes price sanders myers ross foster powell jenkins
perry russell sullivan fisher henderson coleman simmons patterson jordan reynolds hamilton graham wallace cole west hall
carter hayes gibson ellis stevens murray ford marshall harrison mcdonald kennedy wells webb hunter mason shaw gordon
holmes hunt black palmer mills grant knight stone fox rose burns ryan davies walsh byrne obrien oconnor armstrong
chapman lloyd owen simpson wilkinson becker hoffmann schulz schafer koch bauer richter klein wolf schroder neumann
schwarz zimmermann braun kruger hofmann hartmann lange schmitt werner krause meier lehmann schmid maier kohler walter
konig mayer huber kaiser fuchs peters lang keller frank berger roth beck schwartz levy levine friedman kaplan katz
goldberg jansen janssen vries jong bakker visser smit berg hansen jensen nielsen pedersen andersen larsen olsen
christensen johansson andersson karlsson nilsson eriksson larsson olsson persson svensson bernard dubois durand robert
richard petit moreau leroy simon laurent michel russo ferrari esposito bianchi romano colombo ricci marino greco ramirez
torres flores rivera diaz cruz reyes morales ortiz gutierrez ruiz alvarez jimenez moreno munoz romero alonso navarro
castro ramos vazquez ferreira rodrigues alves lima gomes ribeiro carvalho almeida martins sousa lopes fernandes smirnov
kuznetsov popov petrov sokolov ivanova novak nowak kowalski horvath nagy kovacs szabo toth yilmaz kaya demir sahin celik
aydin ozturk hassan hussain hossain rahman islam ibrahim mohamed mohammed abdullah malik mohammadi ahmadi hosseini
karimi agarwal agrawal banerjee chatterjee chakraborty mukherjee ghosh roy bhattacharya joshi mehta mishra pandey rao
reddy srivastava verma yadav nair prasad saito sasaki yamaguchi matsumoto inoue kimura hayashi shimizu yamazaki mori abe
ikeda hashimoto yamashita ishikawa nakajima maeda fujita ogawa goto okada hasegawa murakami kondo ishii sakamoto endo
aoki fujii nishimura fukuda ota miura okamoto matsuda nakagawa hong moon ryu jeon bae baek nam ko son jo
"""
EAST_ASIAN = frozenset(_EAST_ASIAN.split())
COMMON = EAST_ASIAN | frozenset(_OTHER.split())
"""The commonest surnames worldwide."""
FREQUENT = frozenset(_FREQUENT.split()) - COMMON
"""Surnames that are less common than those in `COMMON`, but should never count as rare."""
VIETNAMESE = frozenset("nguyen tran pham huynh hoang phan truong luong duong trinh dinh bui ngo vu vo".split())
